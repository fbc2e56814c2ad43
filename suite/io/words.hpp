// String helpers for parsing and for messages.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace dnnsweep {

std::string_view trimmed(std::string_view text);
std::string lower_case(std::string_view text);
/// Trimmed and in lower case, with "_" for each space and hyphen.
std::string snake_case(std::string_view text);
/// Keeps empty pieces; empty text gives none.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Control characters, line breaks among them, become spaces, and bytes that are not UTF-8 become '?'.
std::string one_line(std::string_view text);
/// A user's text for a message: on one line, between apostrophes, and truncated if it is long.
std::string in_quotes(std::string_view text);
/// "1 case", "9,720 cases".
std::string counted(std::size_t count, std::string_view noun);
/// The candidate that `word` is most likely a misspelling of, if any is near.
std::optional<std::string_view> nearest(std::string_view word, std::span<const std::string_view> candidates);
/// "; did you mean 'run'?", or nothing if no candidate is near.
std::string suggestion(std::string_view word, std::span<const std::string_view> candidates);
/// How deeply the lists and objects of JSON text nest. Deep nesting would exhaust the memory when it is
/// parsed, and the stack when it is copied or printed.
int json_depth(std::string_view text);
/// 16 hexadecimal digits that are the same on every machine and in every release.
std::string digest(std::string_view text);

}  // namespace dnnsweep
