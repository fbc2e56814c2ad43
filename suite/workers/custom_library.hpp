// Running our onednn or cudnn worker on a custom build of its library.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "suite/workers/process.hpp"

namespace dnnsweep {

struct CustomLibrary {
  std::string backend;  // onednn or cudnn
  std::filesystem::path file;
};

/// If the path is a libdnnl.so* or libcudnn.so* file, or a folder that holds one, directly or in lib/, lib64/
/// or src/. Throws InputError for a folder that holds several, and for a path that cannot be preloaded.
std::optional<CustomLibrary> find_custom_library(const std::filesystem::path& path);

/// The environment variables that make a worker load this file; none for an empty path.
Variables preload_variables(const std::filesystem::path& library);

/// An error message if a worker that was given this file loaded another; otherwise empty.
std::string library_mismatch(const std::filesystem::path& library, const Description& description);

/// Empty unless LD_LIBRARY_PATH leads to another build of the worker's library than the one that it loaded.
std::string ignored_library_warning(const std::string& label, const Description& description);

}  // namespace dnnsweep
