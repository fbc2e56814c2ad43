#include "suite/results/profile_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <map>
#include <ranges>

#include "models/labels.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/table.hpp"
#include "suite/io/words.hpp"
#include "suite/results/profile_file.hpp"

namespace dnnsweep {
namespace {

template <class Number>
std::string shown(std::optional<Number> value, std::string (*format)(double)) {
  return value ? format(static_cast<double>(*value)) : "";
}

std::string percent(double part, double total) {
  return total > 0 ? fmt::format("{:.1f}%", 100 * part / total) : "";
}

std::vector<Operation> ranked_operations(const Profile& profile, std::vector<SortKey> keys,
                                         std::size_t count) {
  if (keys.empty()) keys.emplace_back("-time_ms", profile_columns());
  std::vector<Operation> ranked;
  for (const std::size_t index : sorted_order(profile_fields(profile), keys) | std::views::take(count))
    ranked.push_back(profile.operations[index]);
  return ranked;
}

/// The commands are never wrapped, so that they can be copied.
std::string benchdnn_lines(std::span<const Operation> operations) {
  std::string text;
  for (const Operation& each : operations) {
    if (each.benchdnn.empty()) continue;
    text += fmt::format("# {} {}\n", each.node, name_of(each.direction));
    for (const std::string_view command : split(each.benchdnn, ';'))
      text += fmt::format("{}\n", trimmed(command));
  }
  return text.empty() ? "The backend gives no benchdnn line for these operations.\n" : text;
}

/// Its name, with the number of its calls if they were summed.
const std::string& only_kernel(const Operation& operation) {
  return operation.parts.empty() ? operation.kernel : operation.parts.front().name;
}

std::string operations_table(std::span<const Operation> operations, double total_ms, const Screen& screen) {
  // All of a node's shapes take several lines of a terminal, which suits only a short table.
  const bool is_brief = screen.is_terminal() && operations.size() > 20;
  const auto output_of = [](const std::string& shapes) { return shapes.substr(shapes.rfind(' ') + 1); };
  std::vector<Cells> rows;
  rows.reserve(operations.size());
  for (const Operation& each : operations) {
    const bool is_split = each.parts.size() > 1;
    rows.push_back({each.node, std::string(name_of(each.direction)), format_number(each.time_ms),
                    percent(each.time_ms, total_ms), shown(each.flops, format_count),
                    shown(each.bytes, format_bytes), shown(each.intensity(), format_number),
                    shown(each.gflops_per_s(), format_number),
                    is_brief ? output_of(each.shapes) : each.shapes, is_split ? "" : only_kernel(each)});
    for (std::size_t i = 0; is_split && i < each.parts.size(); ++i) {
      const auto& [name, time_ms] = each.parts[i];
      Cells& row = rows.emplace_back(
          Cells{fmt::format("  kernel {}", i + 1), "", format_number(time_ms), percent(time_ms, total_ms)});
      row.resize(rows.front().size());
      row.back() = name;
    }
  }
  constexpr Align right = Align::right;
  const char* shapes = is_brief ? "output" : "shapes";
  const std::vector<TableColumn> columns{{"node"},          {"direction"},
                                         {"ms", right},     {"share", right},
                                         {"FLOPs", right},  {"bytes", right},
                                         {"FLOP/B", right}, {"GFLOP/s", right},
                                         {shapes},          {"kernel", ColumnRole::note}};
  return Table{columns, std::move(rows)}.text(screen);
}

std::string kinds_table(const Profile& profile) {
  std::map<std::string, double> sums;
  for (const Operation& operation : profile.operations) sums[operation.kind()] += operation.time_ms;
  std::vector<std::pair<std::string, double>> kinds(sums.begin(), sums.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second; });
  std::vector<Cells> rows;
  rows.reserve(kinds.size());
  for (const auto& [kind, time_ms] : kinds) {
    rows.push_back({kind, format_number(time_ms), percent(time_ms, profile.kernels_ms())});
  }
  return Table{{{"kind"}, {"ms", Align::right}, {"share", Align::right}}, rows}.text();
}

std::string compare_with_step(const Profile& profile) {
  const double total_ms = profile.kernels_ms();
  std::string text = fmt::format("The kernels sum to {} ms, {} of the {} ms that an unprofiled step takes.\n",
                                 format_number(total_ms), percent(total_ms, profile.step_ms),
                                 format_number(profile.step_ms));
  if (std::abs(total_ms - profile.step_ms) > 0.1 * profile.step_ms) {
    text +=
        "That is more than 10% apart: the machine was busy, or the kernels are too short to time one by "
        "one.\n";
  }
  if (profile.is_inflated()) {
    text +=
        "On a GPU, timing adds to every kernel (about 3 microseconds with cudnn on an H100), which can "
        "double a small model's sum. Kernels that overlap in a step are also timed one after another.\n";
  }
  return text;
}

}  // namespace

std::string format_profile(const Profile& profile, const Screen& screen, const ProfileView& view) {
  const std::string title = screen.is_terminal() ? label_of(profile.spec) : full_label_of(profile.spec);
  const bool is_default = view.sort.empty() && !view.top;
  const std::vector<Operation> listed =
      ranked_operations(profile, view.sort, view.top.value_or(is_default ? 10 : INT_MAX));
  const std::size_t others = profile.operations.size() - listed.size();
  const double total_ms = profile.kernels_ms();
  std::string text = fmt::format("{}\non {}\n\n{}", paint(wrap(title, screen), Colour::bold, screen),
                                 profile.platform(), operations_table(listed, total_ms, screen));
  if (others > 0) text += fmt::format("and {}\n", counted(others, "more operation"));
  text += fmt::format("\n{}\n{}", kinds_table(profile), wrap(compare_with_step(profile), screen));
  if (is_default && others > 0)
    text += "\nAll operations, in the order of the step:\n" +
            operations_table(profile.operations, total_ms, screen);
  return view.benchdnn ? text + '\n' + benchdnn_lines(is_default ? profile.operations : listed) : text;
}

}  // namespace dnnsweep
