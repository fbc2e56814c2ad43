#include "suite/cli/precision_table.hpp"

#include <fmt/format.h>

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

}  // namespace

std::string format_precision_table(std::span<const Platform> platforms, const Screen& screen) {
  std::vector<Heading> headings{{"backend"}};
  for (const std::string_view name : names(Precision{}))
    headings.push_back({std::string(name), Align::left, colour_of});
  std::vector<Cells> rows;
  std::vector<std::string> notes;
  for (const Platform& platform : platforms) {
    Cells& row = rows.emplace_back(Cells{platform.program.label});
    for (const std::string_view word : names(Precision{})) {
      const std::string name(word);
      row.push_back(cell_of(platform.description, name));
      const auto found = platform.description.precisions.find(name);
      if (found == platform.description.precisions.end() || found->second.note.empty()) continue;
      std::string note = fmt::format("  {}: {}\n", platform.program.label, found->second.note);
      if (std::ranges::count(notes, note) == 0) notes.push_back(std::move(note));
    }
  }
  std::string text = format_table(headings, rows, screen);
  if (!notes.empty()) text += '\n';
  for (const std::string& note : notes) text += wrap(note, screen, 4);
  return text;
}

}  // namespace dnnsweep
