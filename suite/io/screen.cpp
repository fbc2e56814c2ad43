#include "suite/io/screen.hpp"

#include <fmt/color.h>

#include <algorithm>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

bool starts_character(char byte) { return (byte & 0xC0) != 0x80; }

/// Removes the first line of at most `width` characters from the text, and gives it.
std::string_view take_line(std::string_view& text, std::size_t width) {
  std::size_t end = 0;
  for (std::size_t count = 0; end < text.size(); ++end) {
    if (starts_character(text[end]) && count++ == std::max<std::size_t>(width, 1)) break;
  }
  const std::size_t space = text.rfind(' ', end);
  if (end < text.size() && space != std::string_view::npos && space > text.find_first_not_of(' '))
    end = space;
  const std::string_view line = text.substr(0, end);
  text.remove_prefix(std::min(text.find_first_not_of(' ', end), text.size()));
  return text.empty() ? line : line.substr(0, line.find_last_not_of(' ') + 1);
}

fmt::text_style style_of(Colour colour) {
  switch (colour) {
    case Colour::red:
      return fg(fmt::terminal_color::red);
    case Colour::green:
      return fg(fmt::terminal_color::green);
    case Colour::yellow:
      return fg(fmt::terminal_color::yellow);
    default:
      return fmt::emphasis::bold;
  }
}

}  // namespace

std::size_t text_width(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::vector<std::string_view> break_line(std::string_view line, std::size_t width) {
  std::vector lines{take_line(line, width)};
  while (!line.empty()) lines.push_back(take_line(line, width));
  return lines;
}

std::string wrap(std::string_view text, const Screen& screen, std::size_t indent) {
  if (!screen.is_terminal() || text.empty()) return std::string(text);
  indent = std::min(indent, screen.width / 2);
  std::string wrapped;
  for (std::string_view line : split(text, '\n')) {
    wrapped.append(take_line(line, screen.width)) += '\n';
    while (!line.empty()) wrapped.append(indent, ' ').append(take_line(line, screen.width - indent)) += '\n';
  }
  wrapped.pop_back();
  return wrapped;
}

std::string paint(std::string_view text, Colour colour, const Screen& screen) {
  if (!screen.colour || colour == Colour::none || text.empty()) return std::string(text);
  return fmt::format(style_of(colour), "{}", text);
}

std::string highlight(std::string text, std::string_view part, Colour colour, const Screen& screen) {
  const std::size_t start = text.find(part);
  if (start != std::string::npos) text.replace(start, part.size(), paint(part, colour, screen));
  return text;
}

}  // namespace dnnsweep
