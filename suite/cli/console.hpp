// The terminal's properties, and the messages on standard error.
#pragma once

#include <cstdio>
#include <string_view>

#include "suite/io/screen.hpp"

namespace dnnsweep {

/// Text is never wider than this, even on a wider terminal.
inline constexpr std::size_t widest_screen = 100;

/// A terminal has colour unless NO_COLOR is set or it cannot redraw a line.
Screen screen_of(std::FILE* stream);
/// Whether the stream is a terminal that understands escape codes.
bool can_redraw(std::FILE* stream);

/// --quiet.
void set_quiet();
bool is_quiet();

/// These two print nothing with --quiet.
void inform(std::string_view line);
void note(std::string_view text);

void warn(std::string_view text);
/// Prints "LABEL: TEXT" with the label in colour.
void print_labelled(std::string_view label, Colour colour, std::string_view text);

/// Draws the progress line in place of the previous one. Each message above erases it first.
void draw_status_line(std::string_view line);
void erase_status_line();

}  // namespace dnnsweep
