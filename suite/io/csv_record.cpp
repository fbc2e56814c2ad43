#include "suite/io/csv_record.hpp"

#include <algorithm>
#include <limits>  // csv.h needs it

#define CSV_IO_NO_THREAD
#include <csv.h>

namespace dnnsweep {
namespace {

/// Bounds the memory that a line of separators takes. It is above the columns of any spreadsheet.
constexpr std::size_t max_fields = 20'000;

// The parser's CSVReader needs the columns at compile time. Its policies do not.
template <char separator>
void split_at(char* next, std::vector<std::string_view>& fields) {
  using Quoted = io::double_quote_escape<separator, '"'>;
  using Bare = io::no_quote_escape<separator>;
  while (next != nullptr && fields.size() < max_fields) {
    char* begin = next;
    while (*begin == ' ') ++begin;
    const char* found =
        *begin == '"' ? Quoted::find_next_column_end(begin) : Bare::find_next_column_end(begin);
    char* end = begin + (found - begin);
    next = *end == separator ? end + 1 : nullptr;
    io::trim_chars<' ', '\t'>::trim(begin, end);
    Quoted::unescape(begin, end);
    fields.emplace_back(begin, end);
  }
  if (next != nullptr) fields.emplace_back(next);
}

}  // namespace

bool CsvRecord::split(std::string_view lines, char separator) {
  text_ = lines;
  if (lines.find('\n') != std::string_view::npos) std::ranges::replace(text_, '\n', ' ');
  fields_.clear();
  try {
    if (separator == ',') split_at<','>(text_.data(), fields_);
    if (separator == ';') split_at<';'>(text_.data(), fields_);
    if (separator == '\t') split_at<'\t'>(text_.data(), fields_);
    return true;
  } catch (const io::error::escaped_string_not_closed&) {
    return false;
  }
}

}  // namespace dnnsweep
