#include "suite/io/summary_rows.hpp"

#include <algorithm>
#include <array>

#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr auto labels = std::to_array<std::string_view>(
    {"total", "totals", "subtotal", "subtotals", "sub total", "grand total", "sum", "summary", "overall",
     "average", "averages", "avg", "mean", "median", "geomean", "geo mean", "geometric mean", "harmonic mean",
     // As spreadsheets write them in German, French, Spanish, Italian, Dutch, Chinese and Japanese.
     "summe", "gesamt", "gesamtsumme", "ergebnis", "gesamtergebnis", "mittelwert", "durchschnitt",
     "total général", "sous total", "somme", "moyenne", "total general", "suma", "promedio", "totale",
     "totale complessivo", "totaal", "eindtotaal", "gemiddelde", "合计", "总计", "平均值", "合計", "総計",
     "平均"});

/// These are labels only as a whole cell, since "M3 Max" is a device.
constexpr auto ambiguous_labels = std::to_array<std::string_view>(
    {"all", "min", "max", "minimum", "maximum", "count", "std", "std dev", "stdev", "stddev"});

/// In lower case, with single spaces for punctuation between words.
std::string words_of(std::string_view cell) {
  std::string words;
  for (const char each : lower_case(cell)) {
    if (std::string_view(" -_.,:;*=()[]").find(each) == std::string_view::npos) {
      words += each;
    } else if (!words.ends_with(' ')) {
      words += ' ';
    }
  }
  return std::string(trimmed(words));
}

enum class Label { none, ambiguous, clear };

Label label_in(std::string_view cell) {
  if (cell.find_first_not_of("0123456789.,") == std::string_view::npos) return Label::none;
  const std::string words = words_of(cell);
  const auto is_label = [](std::string_view text) { return std::ranges::count(labels, text) != 0; };
  if (is_label(words)) return Label::clear;
  const auto each = split(words, ' ');
  const bool in_phrase = !each.empty() && (is_label(each.front()) || is_label(each.back()));
  return in_phrase || std::ranges::count(ambiguous_labels, words) != 0 ? Label::ambiguous : Label::none;
}

bool is_first_filled(const CsvTable& table, std::size_t row, std::size_t column) {
  while (column > 0 && table.text(row, column - 1).empty()) --column;
  return column == 0;
}

}  // namespace

std::map<std::size_t, std::string_view> find_summary_rows(const CsvTable& table,
                                                          std::span<const std::size_t> rows,
                                                          const std::set<std::size_t>& mapped) {
  std::map<std::size_t, std::string_view> summaries;
  for (std::size_t column = 0; column < table.columns().size(); ++column) {
    std::map<std::size_t, std::string_view> labelled;
    bool in_all_rows = true;
    for (const std::size_t row : rows) {
      const std::string_view cell = table.text(row, column);
      const Label label = label_in(cell);
      in_all_rows = in_all_rows && label != Label::none;
      if (label == Label::clear ||
          (label == Label::ambiguous && (mapped.contains(column) || is_first_filled(table, row, column))))
        labelled.emplace(row, cell);
    }
    if (!in_all_rows) summaries.merge(labelled);
  }
  return summaries;
}

}  // namespace dnnsweep
