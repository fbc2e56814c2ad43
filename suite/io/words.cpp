#include "suite/io/words.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdint>

#include "suite/io/utf8.hpp"

namespace dnnsweep {
namespace {

/// The fewest insertions, deletions, changes and swaps of neighbours that turn one word into the other.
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

/// ASCII's and Latin-1's controls, and Unicode's line and paragraph separators.
bool is_control(std::string_view character) {
  if (character.size() == 1) return character[0] < ' ' || character[0] == '\x7F';
  return (character >= "\u0080" && character < "\u00A0") || character == "\u2028" || character == "\u2029";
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
  while (!text.empty()) {
    const std::string_view character = text.substr(0, utf8_length(text));
    if (character.empty()) {
      line += '?';
    } else {
      line += is_control(character) ? " " : character;
    }
    text.remove_prefix(std::max<std::size_t>(character.size(), 1));
  }
  return line;
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t most_bytes = 60;
  return fmt::format("'{}{}'", one_line(text.substr(0, most_bytes)), text.size() > most_bytes ? "..." : "");
}

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", fmt::group_digits(count), noun, count == 1 ? "" : "s");
}

std::optional<std::string_view> nearest(std::string_view word, std::span<const std::string_view> candidates) {
  constexpr std::size_t longest = 100;
  constexpr std::size_t shortest_part = 3;
  const std::string typed = lower_case(word.substr(0, longest));
  std::optional<std::string_view> best;
  std::size_t least = std::string::npos;
  for (const std::string_view candidate : candidates) {
    const std::string right = lower_case(candidate);
    const std::size_t distance = edit_distance(typed, right);
    const bool part = std::min(typed.size(), right.size()) >= shortest_part &&
                      (typed.find(right) != std::string::npos || right.starts_with(typed));
    if (distance < least && (part || distance <= (std::max(typed.size(), right.size()) + 1) / 3)) {
      best = candidate;
      least = distance;
    }
  }
  return best;
}

std::string digest(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;  // FNV-1a
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  return fmt::format("{:016x}", hash);
}

}  // namespace dnnsweep
