#include "suite/workers/backend_program.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "suite/io/input_error.hpp"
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
  std::istringstream entries(path ? path : "");
  for (std::string entry; std::getline(entries, entry, ':');) {
    if (!entry.empty()) folders.emplace_back(entry);
  }
  return folders;
}

std::optional<fs::path> search(const std::string& file_name) {
  if (file_name.find('/') != std::string::npos) return std::nullopt;
  for (const fs::path& folder : program_folders()) {
    if (is_program(folder / file_name)) return fs::absolute(folder / file_name);
  }
  return std::nullopt;
}

BackendProgram with_library(const std::string& label, const CustomLibrary& library) {
  if (const auto worker = search(prefix + library.backend)) return {label, *worker, library.file};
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
      if (const auto found = search(file_name)) return {label, *found};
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
  if (const auto found = search(prefix + name_or_path)) return {name_or_path, *found};
  const std::vector<std::string> installed = installed_backends();
  throw InputError(
      fmt::format("there is no backend '{}' beside dnnsweep or on PATH (installed: {}); name any other "
                  "program as LABEL=PATH",
                  name_or_path, installed.empty() ? "none" : fmt::to_string(fmt::join(installed, ", "))));
}

fs::path find_program(const std::string& name) { return search(name).value_or(fs::path()); }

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
