#include "suite/workers/backend_program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/custom_library.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

const std::string prefix = "dnnsweep-backend-";

bool is_program(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored) && access(path.c_str(), X_OK) == 0;
}

std::vector<fs::path> program_folders() {
  std::error_code ignored;
  std::vector<fs::path> folders{fs::read_symlink("/proc/self/exe", ignored).parent_path()};
  const char* path = std::getenv("PATH");
  for (const std::string_view entry : split(path ? path : "", ':')) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  return folders;
}

BackendProgram with_library(const std::string& label, const CustomLibrary& library) {
  if (const fs::path worker = find_program(prefix + library.backend); !worker.empty())
    return {label, worker, library.file};
  throw InputError(fmt::format("backend {}: {} needs {}{}, which is not installed", label,
                               library.file.string(), prefix, library.backend));
}

BackendProgram labelled(const std::string& label, const std::string& path) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.' || c == '+';
  };
  if (label.empty() || !std::ranges::all_of(label, plain)) {
    throw InputError(
        fmt::format("backend {}={}: a label is made of letters, digits and - _ . +", label, path));
  }
  // A library may be executable, and a folder may have the name of a backend.
  if (!is_program(path)) {
    for (const std::string& file_name : {prefix + path, path}) {
      if (const fs::path found = find_program(file_name); !found.empty()) return {label, found};
    }
  }
  if (const auto library = find_custom_library(path)) return with_library(label, *library);
  if (is_program(path)) return {label, fs::absolute(path)};
  throw InputError(
      fmt::format("backend {}: '{}' is not a program that can be run, a libdnnl.so or libcudnn.so, or a "
                  "folder with one",
                  label, path));
}

}  // namespace

BackendProgram find_backend(const std::string& name_or_path) {
  if (const auto equals = name_or_path.find('='); equals != std::string::npos) {
    return labelled(name_or_path.substr(0, equals), name_or_path.substr(equals + 1));
  }
  if (const fs::path found = find_program(prefix + name_or_path); !found.empty())
    return {name_or_path, found};
  const std::vector<std::string> installed = installed_backends();
  throw InputError(
      fmt::format("there is no backend '{}' beside dnnsweep or on PATH (installed: {}); name any other "
                  "program as LABEL=PATH",
                  name_or_path, installed.empty() ? "none" : fmt::to_string(fmt::join(installed, ", "))));
}

fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return {};
  for (const fs::path& folder : program_folders()) {
    if (is_program(folder / name)) return fs::absolute(folder / name);
  }
  return {};
}

std::vector<std::string> installed_backends() {
  std::set<std::string> found;
  for (const fs::path& folder : program_folders()) {
    std::error_code ignored;
    for (const auto& entry : fs::directory_iterator(folder, ignored)) {
      const std::string name = entry.path().filename();
      if (name.starts_with(prefix) && is_program(entry.path())) found.insert(name.substr(prefix.size()));
    }
  }
  return {found.begin(), found.end()};
}

}  // namespace dnnsweep
