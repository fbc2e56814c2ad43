#include "suite/io/csv_records.hpp"

#include <fmt/format.h>

#include <cstring>
#include <limits>  // csv.h needs it

#include "suite/io/input_error.hpp"

#define CSV_IO_NO_THREAD
#include <csv.h>

namespace dnnsweep {
namespace {

/// Bounds the work that a quote which never closes can cause.
constexpr int max_lines_per_record = 100;
/// Bounds the memory that a line of separators takes. It is above the columns of any spreadsheet.
constexpr std::size_t max_fields = 20'000;

// The parser's CSVReader needs the columns at compile time. Its policies do not.
template <char separator>
void split_at(char* next, std::vector<std::string>& fields) {
  using Quoted = io::double_quote_escape<separator, '"'>;
  using Bare = io::no_quote_escape<separator>;
  while (next != nullptr) {
    if (fields.size() == max_fields) {
      fields.emplace_back(next);
      return;
    }
    char* begin = next + std::strspn(next, " ");
    const char* found =
        *begin == '"' ? Quoted::find_next_column_end(begin) : Bare::find_next_column_end(begin);
    char* end = begin + (found - begin);
    next = *end == separator ? end + 1 : nullptr;
    io::trim_chars<' ', '\t'>::trim(begin, end);
    Quoted::unescape(begin, end);
    fields.emplace_back(begin, end);
  }
}

}  // namespace

void split_line(std::string line, char separator, Record& record) {
  record.fields.clear();
  record.closed = true;
  try {
    if (separator == ',') split_at<','>(line.data(), record.fields);
    if (separator == ';') split_at<';'>(line.data(), record.fields);
    if (separator == '\t') split_at<'\t'>(line.data(), record.fields);
  } catch (const io::error::escaped_string_not_closed&) {
    record.closed = false;
  }
}

CsvRecords::CsvRecords(const std::string& name, std::string_view text)
    : lines_(std::make_unique<io::LineReader>(name, text.data(), text.data() + text.size())) {}

CsvRecords::~CsvRecords() = default;

unsigned CsvRecords::line() const { return lines_->get_file_line(); }

const char* CsvRecords::next_line() {
  try {
    return lines_->next_line();
  } catch (const io::error::line_length_limit_exceeded&) {
    throw InputError(fmt::format("{}:{}: the line is over 16 MB", lines_->get_truncated_file_name(), line()));
  }
}

bool CsvRecords::next(char separator, Record& record) {
  const char* part = next_line();
  if (part == nullptr) return false;
  record.line = line();
  std::string text = part;
  split_line(text, separator, record);
  for (int lines = 1; !record.closed && lines < max_lines_per_record; ++lines) {
    part = next_line();
    if (part == nullptr) break;
    text.append(" ").append(part);
    if (std::strchr(part, '"') != nullptr) split_line(text, separator, record);
  }
  return true;
}

}  // namespace dnnsweep
