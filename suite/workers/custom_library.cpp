#include "suite/workers/custom_library.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

/// The backend that runs on a library of this name; empty for any other file.
std::string_view backend_of(const fs::path& file) {
  const std::string name = file.filename();
  if (name.starts_with("libdnnl.so")) return "onednn";
  if (name.starts_with("libcudnn.so")) return "cudnn";
  return {};
}

bool is_library(const fs::path& path) {
  std::error_code ignored;
  return !backend_of(path).empty() && fs::is_regular_file(path, ignored);
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  return fs::equivalent(a, b, ignored);
}

/// Leaves out files such as libdnnl.so.3.debug.
std::set<fs::path> libraries_in(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    const std::string end = file.extension();
    const bool numbered = end.find_first_not_of(".0123456789") == std::string::npos;
    if ((end == ".so" || numbered) && is_library(file)) files.insert(file);
  }
  return files;
}

std::optional<fs::path> only_library_under(const fs::path& folder) {
  std::optional<fs::path> found;
  for (const char* part : {"", "lib", "lib64", "src"}) {
    for (const fs::path& file : libraries_in(folder / part)) {
      if (!found) found = file;
      if (is_same_file(*found, file)) continue;
      throw InputError(fmt::format("{} contains both {} and {}; name one of the files", folder.string(),
                                   found->string(), file.string()));
    }
  }
  return found;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

}  // namespace

std::optional<CustomLibrary> find_custom_library(const fs::path& path) {
  if (path.empty()) return std::nullopt;
  const std::optional<fs::path> found = is_library(path) ? path : only_library_under(path);
  if (!found) return std::nullopt;
  const fs::path file = fs::absolute(*found);
  if (file.string().find_first_of(" :") != std::string::npos) {
    throw InputError(
        fmt::format("{}: LD_PRELOAD cannot hold a path with a space or a colon; name a link to its folder "
                    "that has neither",
                    file.string()));
  }
  return CustomLibrary{std::string(backend_of(file)), file};
}

Variables preload_variables(const fs::path& library) {
  if (library.empty()) return {};
  const std::string others = variable("LD_PRELOAD");
  return {{"LD_PRELOAD", library.string() + (others.empty() ? "" : ":") + others},
          {"DNNSWEEP_LIBRARY", library.string()}};
}

std::string library_mismatch(const fs::path& library, const Description& description) {
  if (library.empty() || !description.unavailable.empty()) return {};
  if (is_same_file(library, description.library_path)) return {};
  const std::string loaded = cleaned(description.library_path);
  return fmt::format("the worker runs on {}, not on {}, which must be a library with the same soname",
                     loaded.empty() ? "a library that it does not name" : loaded, library.string());
}

std::string ignored_library_warning(const std::string& label, const Description& description) {
  const fs::path loaded = description.library_path;
  if (backend_of(loaded).empty()) return {};
  const std::string folders = variable("LD_LIBRARY_PATH");
  for (const std::string_view folder : split(folders, ':')) {
    std::set<fs::path> files = libraries_in(folder.empty() ? "." : folder);
    std::erase_if(files, [&](const fs::path& file) { return backend_of(file) != backend_of(loaded); });
    if (files.empty()) continue;
    if (std::ranges::any_of(files, [&](const fs::path& file) { return is_same_file(file, loaded); })) break;
    return one_line(fmt::format(
        "LD_LIBRARY_PATH contains {0}, but {1} loaded {2}; to measure the former, use --backend {1}={0}",
        files.begin()->string(), label, cleaned(loaded.string())));
  }
  return {};
}

}  // namespace dnnsweep
