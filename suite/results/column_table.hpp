// The one table of columns, which both the writer and the reader follow.
#pragma once

#include <span>
#include <string_view>
#include <variant>

#include "suite/results/row.hpp"

namespace dnnsweep {

/// A file has `case`, the keys of a case, `name`, these, and last `format`, so that a truncated row never
/// looks complete.
struct Column {
  std::string_view name;
  std::variant<std::string Row::*, InternedString Row::*, OptionalReal Row::*, OptionalInteger Row::*,
               std::vector<double> Row::*, Status Row::*>
      member;
};

std::span<const Column> row_columns();

}  // namespace dnnsweep
