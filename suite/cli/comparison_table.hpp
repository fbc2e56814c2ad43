// A comparison for standard output.
#pragma once

#include "suite/compare/comparison.hpp"
#include "suite/io/screen.hpp"

namespace dnnsweep {

Colour colour_of_verdict(std::string_view verdict);

/// Format::table. On a terminal the cases are grouped, and those with a failing verdict come first.
std::string format_comparison_table(const Comparison& comparison, const Screen& screen);

}  // namespace dnnsweep
