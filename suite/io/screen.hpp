// Line wrapping and colour for a terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dnnsweep {

/// Where text will be shown. The default is a pipe or a file, for which text is neither wrapped nor coloured.
struct Screen {
  std::size_t width = 0;  // in characters
  bool colour = false;

  bool is_terminal() const { return width > 0; }
};

enum class Colour { none, red, green, yellow, bold };

/// The number of UTF-8 characters.
std::size_t text_width(std::string_view text);

/// Breaks a line at spaces, and inside any word that is longer than `width`. Gives at least one line.
std::vector<std::string_view> break_line(std::string_view line, std::size_t width);

/// Wraps each line of the text to the screen. Continuation lines are indented by `indent`.
std::string wrap(std::string_view text, const Screen& screen, std::size_t indent = 2);

std::string paint(std::string_view text, Colour colour, const Screen& screen);
/// Paints the first occurrence of `part`. Wrap the text first, because escape codes count towards its width.
std::string highlight(std::string text, std::string_view part, Colour colour, const Screen& screen);

}  // namespace dnnsweep
