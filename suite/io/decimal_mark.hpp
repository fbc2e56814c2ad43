// Numbers as spreadsheets write them, with a decimal point or comma and perhaps grouped digits.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace dnnsweep {

enum class DecimalMark { unknown, point, comma };

/// The decimal mark that a cell shows: a comma for 0,5, and unknown for 1,234 and for text.
DecimalMark decimal_mark_of(std::string_view cell);

/// Whether the cell's value depends on the decimal mark, as that of 1,234 and 1.234 does.
bool depends_on_decimal_mark(std::string_view cell);

/// The cell with a decimal point and no grouping. Nothing for 1,234 and 1.234 if `decimal` is unknown. Text
/// never becomes a number.
std::optional<std::string> with_decimal_point(std::string_view cell, DecimalMark decimal);

}  // namespace dnnsweep
