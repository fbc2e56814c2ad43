// Running our onednn or cudnn worker on the user's own build of its library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "suite/workers/process.hpp"

namespace dnnsweep {

struct OwnLibrary {
  std::string backend;  // onednn or cudnn
  std::filesystem::path file;
};

/// If the path is a libdnnl.so* or libcudnn.so* file, or a folder that holds one, directly or in lib/, lib64/
/// or src/. Throws InputError for a folder that holds several, and for a path that cannot be preloaded.
std::optional<OwnLibrary> find_own_library(const std::filesystem::path& path);

/// What makes a worker load this file; nothing for an empty path.
Variables variables_to_load(const std::filesystem::path& library);

/// Empty unless a worker that was given this file runs on another.
std::string objection_to_library(const std::filesystem::path& library, const Description& description);

/// Empty unless LD_LIBRARY_PATH leads to another build of the worker's library than the one that it loaded.
std::string warning_of_ignored_library(const std::string& label, const Description& description);

}  // namespace dnnsweep
