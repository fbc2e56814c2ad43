// Writing CSV, with quoting and with escapes against formula injection in spreadsheets.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dnnsweep {

/// One RFC 4180 line, with its line break. Each field is made one_line(). Text that a spreadsheet would run
/// as a formula gets an apostrophe in front, which CsvTable removes again; negative numbers and lists of
/// numbers do not.
std::string csv_line(const std::vector<std::string>& fields);

/// Nine significant digits; empty for an absent number and for a number that is not finite.
std::string csv_real(std::optional<double> number);
std::string csv_integer(std::optional<std::int64_t> number);

/// Whether csv_line() puts an apostrophe before this text.
bool needs_apostrophe(std::string_view text);

}  // namespace dnnsweep
