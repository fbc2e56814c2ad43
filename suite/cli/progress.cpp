#include "suite/cli/progress.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace dnnsweep {
namespace {

constexpr const char* erase_line = "\r\033[K";
constexpr std::size_t bar_width = 16;

/// A log that cannot be written is no reason to stop measuring.
void put(const std::string& text) { std::fputs(text.c_str(), stderr); }

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) && kind && std::string_view(kind) != "dumb";
}

std::size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col : 80;
}

std::string bar(const Progress& progress) {
  const auto filled =
      progress.left > Seconds{}
          ? static_cast<std::size_t>(progress.elapsed / (progress.elapsed + progress.left) * bar_width)
          : progress.rows_done * bar_width / std::max<std::size_t>(progress.rows, 1);
  return fmt::format("[{:<{}}] ", std::string(filled, '#'), bar_width);
}

}  // namespace

ProgressDisplay::ProgressDisplay() : terminal_(can_redraw()) {}

void ProgressDisplay::show(const Progress& progress) {
  const Seconds left = std::chrono::ceil<std::chrono::seconds>(progress.left);
  const std::string line = fmt::format(
      "{}/{} done{}; {}", progress.rows_done, progress.rows,
      left > Seconds{} ? fmt::format(", about {} left", format_duration(left)) : "", progress.activity);
  if (terminal_) {
    put(erase_line + (bar(progress) + line).substr(0, terminal_width() - 1));
    drawn_ = true;
  } else if (progress.elapsed >= next_plain_line_) {
    put(line + '\n');
    next_plain_line_ = progress.elapsed + std::clamp(progress.elapsed / 20, Seconds(5), Seconds(300));
  }
}

void ProgressDisplay::say(const std::string& line) {
  clear();
  put(line + '\n');
}

void ProgressDisplay::clear() {
  if (drawn_) std::fputs(erase_line, stderr);
  drawn_ = false;
}

}  // namespace dnnsweep
