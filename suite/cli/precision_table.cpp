#include "suite/cli/precision_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "suite/io/table.hpp"

namespace dnnsweep {
namespace {

/// A worker that does not describe its precisions may still refuse one that it lists as a feature.
std::string cell_of(const Description& description, const std::string& precision) {
  if (std::ranges::count(description.features, precision) == 0) return "no";
  const auto found = description.precisions.find(precision);
  if (found == description.precisions.end()) return "?";
  switch (found->second.support) {
    case Support::native:
      return "yes";
    case Support::emulated:
      return "emulated";
    case Support::unsupported:
      return "no";
  }
  unknown_value(found->second.support);
}

Colour colour_of(std::string_view cell) { return cell == "yes" ? Colour::green : Colour::yellow; }

std::string notes_of(const Description& description) {
  std::vector<std::string_view> notes;
  for (const std::string_view name : names(Precision{})) {
    const auto found = description.precisions.find(std::string(name));
    if (found == description.precisions.end() || found->second.note.empty()) continue;
    if (std::ranges::count(notes, found->second.note) == 0) notes.emplace_back(found->second.note);
  }
  return fmt::to_string(fmt::join(notes, "; "));
}

}  // namespace

std::string format_precision_table(std::span<const Platform> platforms, const Screen& screen) {
  std::vector<TableColumn> columns{{"backend"}};
  for (const std::string_view name : names(Precision{})) columns.emplace_back(std::string(name), colour_of);
  std::vector<Cells> rows;
  std::string notes;
  for (const Platform& platform : platforms) {
    Cells& row = rows.emplace_back(Cells{platform.program.label});
    for (const std::string_view name : names(Precision{}))
      row.push_back(cell_of(platform.description, std::string(name)));
    if (const std::string text = notes_of(platform.description); !text.empty())
      notes += wrap(fmt::format("  {:<17} {}\n", platform.program.label, text), screen, 20);
  }
  return Table{columns, rows}.text(screen) + (notes.empty() ? "" : "\n") + notes;
}

}  // namespace dnnsweep
