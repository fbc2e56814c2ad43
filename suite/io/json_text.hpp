// Parsing JSON files that users give, within limits on memory.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

namespace dnnsweep {

/// Python writes NaN, Infinity and -Infinity, which JSON does not have. Outside strings they become strings.
std::string quote_non_finite(std::string_view text);

/// Is given the name of a list and one of its entries. Returns whether it has taken the entry.
using TakeEntry = std::function<bool(const std::string& list, nlohmann::json& entry)>;

/// Parses a document whose bulk is in the lists that are its top-level fields. Each of their entries goes to
/// `take` as soon as it is parsed, and is left out of the result if it is taken. Throws nlohmann's exception
/// for bad syntax, and InputError with `name` for a top-level key that is given twice, for nesting over
/// `max_depth`, and for more than 250,000 values in one entry and the rest of the document together.
nlohmann::json parse_json_lists(const std::string& name, std::string_view text, std::size_t max_depth,
                                const TakeEntry& take);

/// Why the text was not parsed, on one short line and without the library's code for the error.
std::string json_error_cause(const std::exception& error);

}  // namespace dnnsweep
