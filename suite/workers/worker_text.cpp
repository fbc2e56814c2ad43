#include "suite/workers/worker_text.hpp"

#include <fmt/format.h>

#include "suite/io/words.hpp"

namespace dnnsweep {

std::string shortened(std::string_view text, std::size_t max_bytes) {
  constexpr std::string_view gap = " ... ";
  if (text.size() <= max_bytes) return std::string(text);
  const std::size_t start_bytes = max_bytes / 4;
  const std::size_t end_bytes = max_bytes - start_bytes - gap.size();
  return fmt::format("{}{}{}", text.substr(0, start_bytes), gap, text.substr(text.size() - end_bytes));
}

std::string cleaned(std::string_view text, std::size_t max_bytes) {
  return std::string(trimmed(one_line(shortened(trimmed(text), max_bytes))));
}

}  // namespace dnnsweep
