#include "suite/io/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <cstdint>

namespace dnnsweep {
namespace {

/// The restricted Damerau-Levenshtein distance: insertions, deletions, substitutions and transpositions.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector distance(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& best = distance[i][j];
      best = i + j;
      if (i == 0 || j == 0) continue;
      best = std::min({distance[i - 1][j] + 1, distance[i][j - 1] + 1,
                       distance[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        best = std::min(best, distance[i - 2][j - 2] + 1);
      }
    }
  }
  return distance.back().back();
}

/// Control characters, and Unicode's line and paragraph separators.
bool is_control(char32_t character) {
  return character < 0x20 || (character >= 0x7F && character < 0xA0) || character == 0x2028 ||
         character == 0x2029;
}

}  // namespace

std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char each) { return each == ' ' || (each >= '\t' && each <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& each : lower) {
    if (each >= 'A' && each <= 'Z') each += 'a' - 'A';
  }
  return lower;
}

std::string snake_case(std::string_view text) {
  std::string name = lower_case(trimmed(text));
  std::ranges::replace_if(name, [](char each) { return each == ' ' || each == '-'; }, '_');
  return name;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t begin = 0; !text.empty() && begin <= text.size();) {
    const std::size_t end = std::min(text.find(separator, begin), text.size());
    pieces.push_back(text.substr(begin, end - begin));
    begin = end + 1;
  }
  return pieces;
}

std::string one_line(std::string_view text) {
  if (std::ranges::all_of(text, [](char each) { return each >= ' ' && each <= '~'; })) {
    return std::string(text);
  }
  std::string line;
  for (const char* end = text.begin(); end != text.end();) {
    namespace utf = boost::nowide::utf;
    const char* begin = end;
    const utf::code_point character = utf::utf_traits<char>::decode(end, text.end());
    const bool invalid = character == utf::illegal || character == utf::incomplete;
    if (invalid) end = begin + 1;
    line += invalid ? "?" : is_control(character) ? " " : std::string_view(begin, end);
  }
  return line;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t max_bytes = 60;
  return fmt::format("'{}{}'", one_line(text.substr(0, max_bytes)), text.size() > max_bytes ? "..." : "");
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::optional<std::string_view> nearest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr std::size_t max_length = 100;
  constexpr std::size_t min_substring = 3;
  const std::string typed = lower_case(word.substr(0, max_length));
  std::optional<std::string_view> best;
  std::size_t best_distance = std::string::npos;
  for (const std::string_view candidate : candidates) {
    const std::string spelling = lower_case(candidate);
    const std::size_t distance = edit_distance(typed, spelling);
    const bool substring = std::min(typed.size(), spelling.size()) >= min_substring &&
                           (typed.find(spelling) != std::string::npos || spelling.starts_with(typed));
    if (distance < best_distance &&
        (substring || distance <= (std::max(typed.size(), spelling.size()) + 1) / 3)) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

std::string suggestion(std::string_view word, std::span<const std::string_view> candidates) {
  const auto meant = nearest(word, candidates);
  return meant ? fmt::format("; did you mean '{}'?", *meant) : "";
}

int json_depth(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && (text[i] == '[' || text[i] == '{')) {
      deepest = std::max(deepest, ++depth);
    } else if (!quoted && (text[i] == ']' || text[i] == '}')) {
      --depth;
    }
  }
  return deepest;
}

std::string digest(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

}  // namespace dnnsweep
