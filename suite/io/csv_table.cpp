#include "suite/io/csv_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <ranges>
#include <set>

#include "suite/io/csv.hpp"
#include "suite/io/csv_record.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

using Fields = std::span<const std::string_view>;

constexpr unsigned max_header_line = 100;
constexpr std::size_t max_columns = 1000;
/// Bounds the work that a quote which never closes can cause.
constexpr unsigned max_lines_per_record = 100;

/// The lines of a text that ends in a line break.
struct Lines {
  std::string_view rest;
  unsigned number = 0;  // of the last one taken

  std::string_view take() {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(line.size() + 1);
    ++number;
    return line;
  }

  /// Takes lines until the quotes are closed. Returns false if they never are.
  bool take_record(char separator, CsvRecord& record) {
    const std::string_view first = take();
    bool closed = record.split(first, separator);
    for (unsigned lines = 1; !closed && !rest.empty() && lines < max_lines_per_record; ++lines) {
      if (const std::string_view line = take(); line.find('"') != std::string_view::npos)
        closed = record.split({first.begin(), line.end()}, separator);
    }
    return closed;
  }
};

bool is_blank(Fields fields) { return std::ranges::all_of(fields, &std::string_view::empty); }

/// Splits the header into `header`, and gives its separator.
char find_header(Lines& lines, const std::string& name, const std::vector<std::string_view>& required,
                 CsvRecord& header) {
  std::vector<std::string_view> fewest_missing = required;
  unsigned nearest_line = 1;
  while (!lines.rest.empty() && lines.number < max_header_line) {
    const std::string_view line = lines.take();
    for (const char separator : {',', ';', '\t'}) {
      const bool closed = header.split(line, separator);
      std::vector<std::string_view> missing = required;
      for (const std::string_view field : header.fields()) std::erase(missing, snake_case(field));
      if (missing.empty() && closed && !is_blank(header.fields())) return separator;
      if (missing.size() < fewest_missing.size()) {
        fewest_missing = missing;
        nearest_line = lines.number;
      }
    }
  }
  throw InputError(fmt::format(
      "{}:{}: no header with the column{} {}; the separator may be a comma, a semicolon or a tab", name,
      nearest_line, fewest_missing.size() == 1 ? "" : "s", fmt::join(fewest_missing, ", ")));
}

void check_names(Fields header, const std::string& place) {
  if (header.size() > max_columns)
    throw InputError(fmt::format("{}: over the limit of {}", place, counted(max_columns, "column")));
  std::set<std::string> seen;
  for (const std::string_view name : header) {
    if (!name.empty() && !seen.insert(snake_case(name)).second)
      throw InputError(fmt::format("{}: the column {} is there twice", place, in_quotes(name)));
  }
}

std::string_view without_apostrophe(std::string_view cell) {
  return cell.starts_with('\'') && needs_apostrophe(cell.substr(1)) ? cell.substr(1) : cell;
}

bool is_absent(std::string_view cell) {
  constexpr std::array<std::string_view, 7> words{"nan", "na", "n/a", "#n/a", "<na>", "null", "none"};
  if (cell.empty()) return true;
  return (cell.front() < '0' || cell.front() > '9') && cell.size() <= 4 &&
         std::ranges::count(words, lower_case(cell)) != 0;
}

}  // namespace

CsvTable CsvTable::read(const std::filesystem::path& path, const std::vector<std::string_view>& required) {
  return {path.string(), read_bytes(path), required};
}

CsvTable::CsvTable(std::string name, std::string bytes, const std::vector<std::string_view>& required,
                   TruncatedRow truncated)
    : name_(std::move(name)) {
  const bool damaged = remove_damaged_end(bytes);
  text_ = decode_text(name_, std::move(bytes));
  if (trimmed(text_).empty() && !damaged) throw InputError(name_ + ": the file is empty");
  // Now the last line is empty unless it lacked its break.
  text_ += '\n';
  Lines lines{text_};
  CsvRecord header, record;
  const auto cut_short = [&] {
    truncation_ = fmt::format("{}:{}: the file ends in the middle of a row", name_, lines.number);
    if (truncated == TruncatedRow::refuse) throw InputError(truncation_);
  };
  if (text_.size() == 1) {
    lines.take();
    cut_short();
    return;
  }

  separator_ = find_header(lines, name_, required, header);
  check_names(header.fields(), fmt::format("{}:{}", name_, lines.number));
  for (const std::string_view field : header.fields()) columns_.emplace_back(without_apostrophe(field));
  points_in_column_.resize(columns_.size());
  std::size_t named = columns_.size();
  while (columns_[named - 1].empty()) --named;

  while (!lines.rest.empty()) {
    const unsigned line = lines.number + 1;
    const bool closed = lines.take_record(separator_, record);
    const Fields fields = record.fields();
    const bool is_last = lines.rest.empty() && lines.number == line;
    // Files that were concatenated repeat the header.
    const bool is_row = !closed || !(is_blank(fields) || record.fields() == header.fields());
    if (is_last && (damaged || (is_row && (!closed || fields.size() < named)))) {
      cut_short();
    } else if (!closed) {
      throw InputError(fmt::format("{}:{}: a quote is not closed", name_, line));
    } else if (is_row) {
      if (fields.size() < named || !is_blank(fields.subspan(std::min(fields.size(), columns_.size())))) {
        throw InputError(fmt::format("{}:{}: the row has {}, but the header has {}", name_, line,
                                     counted(fields.size(), "field"), columns_.size()));
      }
      add_row(fields.first(std::min(fields.size(), columns_.size())), line);
    }
  }
}

/// The cells take no more room than their line did, so they never overwrite text that is still to be read.
void CsvTable::add_row(Fields fields, unsigned line) {
  // Towards the file's decimal mark, a short cell whose mark is unusual with the separator does not count: it
  // may be a version such as 12.4, or a list such as 0,1.
  constexpr std::size_t short_fraction = 2;
  const DecimalMark usual = separator_ == ',' ? DecimalMark::point : DecimalMark::comma;
  char* end = text_.data() + starts_.back();
  for (std::size_t column = 0; column < fields.size(); ++column) {
    if (fields[column].empty()) {
      *end++ = '\0';
      continue;
    }
    const std::string_view cell = without_apostrophe(fields[column]);
    end += cell.copy(end, cell.size());
    *end++ = '\0';
    const DecimalMark mark = decimal_mark_of(trimmed(cell));
    if (mark == DecimalMark::unknown) continue;
    const int vote = mark == DecimalMark::point ? 1 : -1;
    points_in_column_[column] += vote;
    if (mark == usual || trimmed(cell.substr(cell.find_last_of(".,") + 1)).size() > short_fraction)
      points_in_file_ += vote;
  }
  starts_.push_back(end - text_.data());
  lines_.push_back(line);
}

/// Most cells of the column decide, or else most of the file. Without either, a file with commas between its
/// fields has decimal points.
DecimalMark CsvTable::decimal_mark_for(std::string_view cell, std::size_t column) const {
  if (!depends_on_decimal_mark(cell)) return DecimalMark::unknown;
  const std::int64_t points = points_in_column_[column] != 0 ? points_in_column_[column] : points_in_file_;
  if (points != 0) return points > 0 ? DecimalMark::point : DecimalMark::comma;
  const bool is_standard = separator_ == ',' && cell.find(',') == std::string_view::npos;
  return is_standard ? DecimalMark::point : DecimalMark::unknown;
}

std::optional<std::size_t> CsvTable::find(std::string_view name) const {
  const auto found = std::ranges::find(columns_, name, snake_case);
  if (found == columns_.end()) return std::nullopt;
  return found - columns_.begin();
}

std::string_view CsvTable::text(std::size_t row, std::optional<std::size_t> column) const {
  if (!column) return {};
  if (std::exchange(split_row_, row) != row) {
    cell_starts_.assign(1, starts_.at(row));
    for (std::size_t at = starts_[row], end = starts_.at(row + 1); at < end;)
      cell_starts_.push_back(at += text_[at] == '\0' ? 1 : std::strlen(&text_[at]) + 1);
  }
  if (*column + 1 >= cell_starts_.size()) return {};
  return {&text_[cell_starts_[*column]], cell_starts_[*column + 1] - cell_starts_[*column] - 1};
}

void CsvTable::discard_before(std::size_t row) {
  const std::size_t page = ::getpagesize();
  void* first = text_.data();
  std::size_t size = starts_.at(row);
  if (std::align(page, page, first, size)) ::madvise(first, size - size % page, MADV_DONTNEED);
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
  auto parsed = depends_on_decimal_mark(cell) ? std::nullopt : parse_real(cell);
  if (!parsed) parsed = parse_real(plain_number(cell, row, column));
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
  if (cell.size() < 19 && std::ranges::all_of(cell, [](char each) { return each >= '0' && each <= '9'; }))
    return parse_integer(cell);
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
  numbers.reserve(std::ranges::count(cell, ' ') + 1);
  for (const auto part : std::views::split(cell, ' ')) {
    const std::string_view piece(part.begin(), part.end());
    const auto parsed = as_written ? parse_real(piece) : std::nullopt;
    if (!piece.empty()) numbers.push_back(parsed ? *parsed : number(piece, row, *column));
  }
  return numbers;
}

void CsvTable::refuse(std::size_t row, std::string_view cause) const {
  throw InputError(fmt::format("{}:{}: {}", name_, lines_.at(row), cause));
}

}  // namespace dnnsweep
