#include "suite/io/output.hpp"

#include "suite/io/output_file.hpp"

namespace dnnsweep {

bool is_standard_output(const std::filesystem::path& path) {
  return path.empty() || path == "-" || path == "/dev/stdout";
}

void write_output(const std::filesystem::path& path, std::string_view text, const Warn& warn,
                  const NextPart& rest) {
  std::error_code ignored;
  const bool is_new = !is_standard_output(path) && !exists(symlink_status(path, ignored));
  OutputFile file(path, warn);
  try {
    file.replace(text, rest);
  } catch (...) {
    if (is_new) remove(path, ignored);  // an empty file could be mistaken for a result
    throw;
  }
}

}  // namespace dnnsweep
