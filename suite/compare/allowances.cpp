#include "suite/compare/allowances.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include "models/labels.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {

double parse_fraction(std::string_view text, std::string_view place) {
  text = trimmed(text);
  const bool percent = text.ends_with('%');
  const auto number = parse_real(trimmed(text.substr(0, text.size() - percent)));
  // A bare 5 could mean 5% or five times.
  if (!number || *number < 0 || (!percent && *number >= 1)) {
    throw InputError(fmt::format("{}: expected a percentage such as 5%, not {}", place, in_quotes(text)));
  }
  return percent ? *number / 100 : *number;
}

bool Allowance::names(const Pair& pair) const {
  const auto matches = [&](const std::string& name) {
    // An id may have brackets of its own.
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), FNM_CASEFOLD) == 0;
  };
  const auto matches_case = [&](const std::string& id) {
    return matches(id) || (!pair.platform.empty() && matches(id + '/' + pair.platform));
  };
  const Row& row = pair.row();
  return matches_case(row.id) || matches_case(short_id(row.spec)) || matches_case(label_of(row.spec));
}

std::vector<Allowance> read_allowances(const std::filesystem::path& path) {
  constexpr std::size_t most_bytes = 1'000'000;
  const std::string text = read_text(path, most_bytes);
  std::vector<Allowance> allowances;
  int number = 0;
  for (std::string_view line : split(text, '\n')) {
    const std::string place = fmt::format("{}:{}", path.string(), ++number);
    line = trimmed(line.substr(0, line.find('#')));
    if (line.empty()) continue;
    // A label may have spaces in its name, which a / or a * follows.
    const std::size_t gap = std::min(line.find_first_of(" \t", line.find_last_of("/*") + 1), line.size());
    const auto limit =
        gap < line.size() ? std::optional(parse_fraction(line.substr(gap), place)) : std::nullopt;
    allowances.push_back({place, std::string(line.substr(0, gap)), limit});
  }
  return allowances;
}

}  // namespace dnnsweep
