// Slowdowns that are known and accepted.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "suite/compare/join.hpp"

namespace dnnsweep {

/// "5%" or "0.05". Throws InputError, which begins with `place`.
double parse_fraction(std::string_view text, std::string_view place);

struct Allowance {
  std::string place;            // file:line
  std::string pattern;          // as in a shell
  std::optional<double> limit;  // how much longer a step may take, as a fraction; absent: any

  /// By its full or its short id, with or without the platform.
  bool names(const Pair& pair) const;
};

/// Each line is PATTERN or PATTERN LIMIT%, and # begins a comment. Throws InputError.
std::vector<Allowance> read_allowances(const std::filesystem::path& path);

}  // namespace dnnsweep
