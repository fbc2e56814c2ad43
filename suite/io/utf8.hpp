#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace dnnsweep {

/// The bytes in the character that `text` begins with; 0 if that is not well-formed UTF-8.
std::size_t utf8_length(std::string_view text);
void append_utf8(std::string& text, char32_t character);

}  // namespace dnnsweep
