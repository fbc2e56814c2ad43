#include "suite/io/csv_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <set>

#include "suite/io/csv.hpp"
#include "suite/io/csv_records.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

constexpr unsigned max_header_line = 100;
constexpr std::size_t max_columns = 1000;

struct Header {
  Record record;
  char separator = ',';
};

std::vector<std::string_view> missing_from(const Record& record, std::vector<std::string_view> required) {
  for (const std::string& field : record.fields) std::erase(required, snake_case(field));
  return required;
}

bool is_blank(std::span<const std::string> fields) {
  return std::ranges::all_of(fields, &std::string::empty);
}

Header find_header(CsvRecords& records, const std::string& name,
                   const std::vector<std::string_view>& required) {
  std::vector<std::string_view> fewest_missing = required;
  unsigned nearest_line = 1;
  while (records.line() < max_header_line) {
    const char* line = records.next_line();
    if (line == nullptr) break;
    for (const char separator : {',', ';', '\t'}) {
      Header header{.record = {.fields = {}, .line = records.line()}, .separator = separator};
      split_line(line, separator, header.record);
      const auto missing = missing_from(header.record, required);
      if (missing.empty() && header.record.closed && !is_blank(header.record.fields)) return header;
      if (missing.size() < fewest_missing.size()) {
        fewest_missing = missing;
        nearest_line = records.line();
      }
    }
  }
  throw InputError(fmt::format(
      "{}:{}: no header with the column{} {}; the separator may be a comma, a semicolon or a tab", name,
      nearest_line, fewest_missing.size() == 1 ? "" : "s", fmt::join(fewest_missing, ", ")));
}

void check_names(const Record& header, const std::string& file) {
  if (header.fields.size() > max_columns) {
    throw InputError(
        fmt::format("{}:{}: over the limit of {}", file, header.line, counted(max_columns, "column")));
  }
  std::set<std::string> seen;
  for (const std::string& name : header.fields) {
    if (!name.empty() && !seen.insert(snake_case(name)).second) {
      throw InputError(
          fmt::format("{}:{}: the column {} is there twice", file, header.line, in_quotes(name)));
    }
  }
}

std::string_view without_apostrophe(std::string_view cell) {
  return cell.starts_with('\'') && needs_apostrophe(cell.substr(1)) ? cell.substr(1) : cell;
}

bool is_absent(std::string_view cell) {
  constexpr std::array<std::string_view, 7> words{"nan", "na", "n/a", "#n/a", "<na>", "null", "none"};
  if (cell.empty()) return true;
  return (cell.front() < '0' || cell.front() > '9') && std::ranges::count(words, lower_case(cell)) != 0;
}

}  // namespace

CsvTable CsvTable::read(const std::filesystem::path& path, const std::vector<std::string_view>& required) {
  return {path.string(), read_bytes(path), required};
}

CsvTable::CsvTable(std::string name, std::string bytes, const std::vector<std::string_view>& required)
    : name_(std::move(name)) {
  std::string text = decode_text(std::move(bytes));
  if (trimmed(text).empty()) throw InputError(name_ + ": the file is empty");
  const auto last_line = static_cast<unsigned>(std::ranges::count(text, '\n')) + 1;  // if it has no break
  if (const std::size_t zero = text.find('\0'); zero != std::string::npos) {
    // A power cut may leave zeros where the end of a file should be.
    if (text.find_first_not_of('\0', zero) == std::string::npos) {
      throw TruncatedRow(fmt::format("{}:{}: the file ends in zero bytes", name_, last_line));
    }
    throw InputError(name_ + ": this is not a text file; save it as CSV");
  }
  if (!text.ends_with('\n')) text += '\n';

  CsvRecords records(name_, text);
  const auto [header, separator] = find_header(records, name_, required);
  separator_ = separator;
  check_names(header, name_);
  for (const std::string& field : header.fields) columns_.emplace_back(without_apostrophe(field));
  std::size_t named = columns_.size();
  while (columns_[named - 1].empty()) --named;

  cells_.reserve(text.size());
  ends_.reserve(std::min(last_line * columns_.size(), text.size()));
  for (Record record; records.next(separator, record);) {
    const std::span<const std::string> fields = record.fields;
    // Files that were concatenated repeat the header.
    if (record.closed && (is_blank(fields) || record.fields == header.fields)) continue;
    const bool truncated = !record.closed || fields.size() < named;
    if (truncated && record.line == last_line) {
      throw TruncatedRow(fmt::format("{}:{}: the file ends in the middle of a row", name_, record.line));
    }
    if (!record.closed) throw InputError(fmt::format("{}:{}: a quote is not closed", name_, record.line));
    if (truncated || !is_blank(fields.subspan(std::min(fields.size(), columns_.size())))) {
      throw InputError(fmt::format("{}:{}: the row has {}, but the header has {}", name_, record.line,
                                   counted(fields.size(), "field"), columns_.size()));
    }
    add_row(record.fields, record.line);
  }
}

void CsvTable::add_row(const std::vector<std::string>& fields, unsigned line) {
  lines_.push_back(line);
  for (std::size_t column = 0; column < columns_.size(); ++column) {
    if (column < fields.size()) cells_ += without_apostrophe(fields[column]);
    ends_.push_back(cells_.size());
  }
}

/// The mark of most cells of a column, or of the whole file. There, a short cell whose mark is unusual with
/// the separator does not count: it may be a version such as 12.4, or a list such as 0,1.
DecimalMark CsvTable::find_decimal_mark(std::optional<std::size_t> column) const {
  constexpr int decisive_margin = 1000;
  constexpr std::size_t short_fraction = 2;
  const auto [known, is_new] = decimal_marks_.emplace(column, DecimalMark::unknown);
  if (!is_new) return known->second;
  const DecimalMark usual = separator_ == ',' ? DecimalMark::point : DecimalMark::comma;
  int points_minus_commas = 0;
  for (std::size_t row = 0; row < size() && std::abs(points_minus_commas) < decisive_margin; ++row) {
    for (std::size_t each = column.value_or(0); each <= column.value_or(columns_.size() - 1); ++each) {
      const std::string_view cell = trimmed(text(row, each));
      const DecimalMark mark = decimal_mark_of(cell);
      if (mark == DecimalMark::unknown) continue;
      if (column || mark == usual || cell.substr(cell.find_last_of(".,") + 1).size() > short_fraction)
        points_minus_commas += mark == DecimalMark::point ? 1 : -1;
    }
  }
  if (points_minus_commas != 0)
    known->second = points_minus_commas > 0 ? DecimalMark::point : DecimalMark::comma;
  return known->second;
}

/// The cell's column decides, or else the file. Without either, a file with commas between its fields has
/// decimal points.
DecimalMark CsvTable::decimal_mark_for(std::string_view cell, std::size_t column) const {
  if (!depends_on_decimal_mark(cell)) return DecimalMark::unknown;
  DecimalMark mark = find_decimal_mark(column);
  if (mark == DecimalMark::unknown) mark = find_decimal_mark(std::nullopt);
  const bool is_standard = separator_ == ',' && cell.find(',') == std::string_view::npos;
  return mark == DecimalMark::unknown && is_standard ? DecimalMark::point : mark;
}

std::optional<std::size_t> CsvTable::find(std::string_view name) const {
  const auto found = std::ranges::find(columns_, name, snake_case);
  if (found == columns_.end()) return std::nullopt;
  return found - columns_.begin();
}

std::string_view CsvTable::text(std::size_t row, std::optional<std::size_t> column) const {
  if (!column) return {};
  const std::size_t cell = row * columns_.size() + *column;
  const std::size_t begin = cell == 0 ? 0 : ends_.at(cell - 1);
  return std::string_view(cells_).substr(begin, ends_.at(cell) - begin);
}

std::string CsvTable::plain_number(std::string_view cell, std::size_t row, std::size_t column) const {
  auto plain = with_decimal_point(cell, decimal_mark_for(cell, column));
  if (plain) return std::move(*plain);
  const bool comma = cell.find(',') != std::string_view::npos;
  refuse(row,
         fmt::format("the {} in {} {} may mark decimals or thousands; write it as {}0 or as {}{}0, which "
                     "also settles the rest of the column",
                     comma ? "comma" : "point", columns_[column], in_quotes(cell), cell,
                     *with_decimal_point(cell, comma ? DecimalMark::point : DecimalMark::comma),
                     comma ? '.' : ','));
}

bool CsvTable::is_missing(std::size_t row, std::optional<std::size_t> column) const {
  return is_absent(trimmed(text(row, column)));
}

std::string CsvTable::plain_text(std::size_t row, std::size_t column) const {
  std::string plain = plain_number(trimmed(text(row, column)), row, column);
  return parse_real(plain) ? plain : std::string(text(row, column));
}

double CsvTable::number(std::string_view cell, std::size_t row, std::size_t column) const {
  const auto parsed = parse_real(plain_number(cell, row, column));
  if (!parsed) refuse(row, fmt::format("{} must be a number, not {}", columns_[column], in_quotes(cell)));
  return *parsed;
}

std::optional<double> CsvTable::real(std::size_t row, std::optional<std::size_t> column) const {
  const std::string_view cell = trimmed(text(row, column));
  if (is_absent(cell)) return std::nullopt;
  return number(cell, row, *column);
}

std::optional<std::int64_t> CsvTable::integer(std::size_t row, std::optional<std::size_t> column) const {
  const std::string_view cell = trimmed(text(row, column));
  if (is_absent(cell)) return std::nullopt;
  // Whatever the decimal mark, 1,024 and 1.024 can be only one integer.
  const bool has_thousands = depends_on_decimal_mark(cell) && !cell.ends_with("000");
  const DecimalMark other =
      cell.find(',') == std::string_view::npos ? DecimalMark::comma : DecimalMark::point;
  const auto parsed = parse_integer(has_thousands && decimal_mark_for(cell, *column) == DecimalMark::unknown
                                        ? *with_decimal_point(cell, other)
                                        : plain_number(cell, row, *column));
  if (!parsed) refuse(row, fmt::format("{} must be an integer, not {}", columns_[*column], in_quotes(cell)));
  return parsed;
}

std::vector<double> CsvTable::reals(std::size_t row, std::optional<std::size_t> column) const {
  const std::string_view cell = trimmed(text(row, column));
  std::vector<double> numbers;
  if (is_absent(cell)) return numbers;
  // A spreadsheet treats a list of several numbers as text, and so keeps its decimal points.
  const bool as_written = cell.find(' ') != std::string_view::npos;
  for (const std::string_view piece : split(cell, ' ')) {
    const auto parsed = as_written ? parse_real(piece) : std::nullopt;
    if (!piece.empty()) numbers.push_back(parsed ? *parsed : number(piece, row, *column));
  }
  return numbers;
}

void CsvTable::refuse(std::size_t row, std::string_view cause) const {
  throw InputError(fmt::format("{}:{}: {}", name_, lines_.at(row), cause));
}

}  // namespace dnnsweep
