// Finding a backend's worker program.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace dnnsweep {

struct BackendProgram {
  std::string label;  // the `backend` column
  std::filesystem::path path;
  std::filesystem::path library = {};  // a custom build of oneDNN or cuDNN that the program must load
};

/// NAME is dnnsweep-backend-NAME, beside this program or on PATH; LABEL=PATH is any program, or a build of
/// oneDNN or cuDNN for our worker to load. Throws InputError.
BackendProgram find_backend(const std::string& name_or_path);

/// A program beside this one or on PATH; empty if there is none.
std::filesystem::path find_program(const std::string& name);

/// The NAME of every dnnsweep-backend-NAME beside this program or on PATH, sorted.
std::vector<std::string> installed_backends();

}  // namespace dnnsweep
