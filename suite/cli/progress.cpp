#include "suite/cli/progress.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "models/labels.hpp"
#include "suite/cli/console.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t bar_width = 10;

std::string bar(const Progress& progress) {
  const auto filled =
      progress.left > Seconds{}
          ? static_cast<std::size_t>(progress.elapsed / (progress.elapsed + progress.left) * bar_width)
          : progress.rounds_done * bar_width / std::max<std::size_t>(progress.rounds, 1);
  return fmt::format("[{:<{}}]", std::string(filled, '#'), bar_width);
}

std::string time_left(const Progress& progress, std::string_view prefix) {
  const Seconds left = std::chrono::ceil<std::chrono::seconds>(progress.left);
  return left > Seconds{} ? fmt::format(", {}{} left", prefix, format_duration(left)) : "";
}

}  // namespace

ProgressDisplay::ProgressDisplay(std::span<const Case> cases, std::string unit)
    : unit_(std::move(unit)), redraws_(can_redraw(stderr)) {
  if (!redraws_ || is_quiet()) return;
  std::map<std::pair<std::string_view, Key>, Value> first_values;
  for (const Case& spec : cases) {
    for (const Key key : all_keys) {
      if (!spec.has(key)) continue;  // such as the optimizer in inference, which is no difference
      const auto first = first_values.try_emplace({title_of(spec), key}, spec.get(key)).first;
      if (first->second != spec.get(key)) varying_keys_.insert(first->first);
    }
  }
}

ProgressDisplay::~ProgressDisplay() { erase_status_line(); }

void ProgressDisplay::show(const Progress& progress) {
  if (is_quiet()) return;
  if (redraws_) return draw(progress);
  if (progress.elapsed < next_log_line_) return;
  inform(fmt::format("{}/{} {} done{}; {}{}", progress.rounds_done, progress.rounds, unit_,
                     time_left(progress, "about "), progress.activity,
                     progress.spec ? ", " + label_of(*progress.spec) : ""));
  next_log_line_ = progress.elapsed + std::clamp(progress.elapsed / 20, Seconds(5), Seconds(300));
}

std::string ProgressDisplay::varying_part(const Case& spec) const {
  std::string text = one_line(title_of(spec));
  for (const Key key : all_keys) {
    if (!spec.has(key) || !varying_keys_.contains({title_of(spec), key})) continue;
    text += key_info(key).id_form == IdForm::named ? fmt::format(" {}=", name_of(key)) : " ";
    text += to_text(spec.get(key));
  }
  return text;
}

void ProgressDisplay::draw(const Progress& progress) const {
  // A line that reached the last column would wrap, and could not be erased.
  const std::size_t width = screen_of(stderr).width - 1;
  const std::string activity = one_line(progress.activity);
  std::string line =
      fmt::format("{} {}/{} {}{}: {}", bar(progress), progress.rounds_done, progress.rounds, unit_,
                  time_left(progress, ""), progress.spec ? varying_part(*progress.spec) : activity);
  if (progress.spec && text_width(line + "; " + activity) <= width) line += "; " + activity;
  draw_status_line(break_line(line, width).front());
}

}  // namespace dnnsweep
