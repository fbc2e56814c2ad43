#include "suite/cli/console.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr const char* erase_line = "\r\033[K";
constexpr std::size_t narrowest_screen = 20;

bool quiet = false;
bool status_line_drawn = false;

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

/// Write errors are ignored, so that a closed log does not stop a sweep.
void put_line(const std::string& line) {
  erase_status_line();
  std::fputs((line + '\n').c_str(), stderr);
}

}  // namespace

Screen screen_of(std::FILE* stream) {
  winsize size{};
  if (ioctl(fileno(stream), TIOCGWINSZ, &size) != 0) return {};
  return {.width = size.ws_col == 0 ? widest_screen
                                    : std::clamp<std::size_t>(size.ws_col, narrowest_screen, widest_screen),
          .colour = can_redraw(stream) && variable("NO_COLOR").empty()};
}

bool can_redraw(std::FILE* stream) {
  return isatty(fileno(stream)) && !variable("TERM").empty() && variable("TERM") != "dumb";
}

void set_quiet() { quiet = true; }
bool is_quiet() { return quiet; }

void inform(std::string_view line) {
  if (!quiet) put_line(wrap(line, screen_of(stderr), 4));
}

void note(std::string_view text) {
  if (!quiet) put_line(wrap(fmt::format("note: {}", text), screen_of(stderr)));
}

void warn(std::string_view text) { print_labelled("warning", Colour::yellow, text); }

void print_labelled(std::string_view label, Colour colour, std::string_view text) {
  const Screen screen = screen_of(stderr);
  put_line(highlight(wrap(fmt::format("{}: {}", label, one_line(text)), screen), label, colour, screen));
}

void draw_status_line(std::string_view line) {
  std::fputs(fmt::format("{}{}", erase_line, line).c_str(), stderr);
  status_line_drawn = true;
}

void erase_status_line() {
  if (std::exchange(status_line_drawn, false)) std::fputs(erase_line, stderr);
}

}  // namespace dnnsweep
