// Sanitising a worker's text for a row or a terminal.
#pragma once

#include <string>
#include <string_view>

namespace dnnsweep {

inline constexpr std::size_t max_text_bytes = 1000;

/// Leaves out the middle of a longer text. Most of what is kept is its end, where Python and compilers put
/// the real error.
std::string shortened(std::string_view text, std::size_t max_bytes = max_text_bytes);

/// Shortened, on one line, in valid UTF-8, and with no blanks at its ends.
std::string cleaned(std::string_view text, std::size_t max_bytes = max_text_bytes);

}  // namespace dnnsweep
