#include "suite/io/utf8.hpp"

#include <array>
#include <bit>

namespace dnnsweep {
namespace {

constexpr std::array<char32_t, 5> least_of_length{0, 0, 0x80, 0x800, 0x10000};

}  // namespace

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const auto lead = static_cast<unsigned char>(text.front());
  const std::size_t length = std::countl_one(lead);
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  char32_t character = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    character = character << 6 | (byte & 0x3F);
  }
  const bool surrogate = character >= 0xD800 && character < 0xE000;
  return character < least_of_length[length] || character > 0x10FFFF || surrogate ? 0 : length;
}

void append_utf8(std::string& text, char32_t character) {
  int length = 4;
  while (character < least_of_length[length]) --length;
  const unsigned lead = length == 1 ? 0 : 0xFF00U >> length;
  text += static_cast<char>(lead | character >> (6 * (length - 1)));
  for (int rest = length - 2; rest >= 0; --rest) {
    text += static_cast<char>(0x80 | (character >> (6 * rest) & 0x3F));
  }
}

}  // namespace dnnsweep
