// Dates with times, as we write them and as pandas and spreadsheets save them.
#pragma once

#include <chrono>
#include <compare>
#include <optional>
#include <string>
#include <string_view>

namespace dnnsweep {

using Instant = std::chrono::sys_time<std::chrono::microseconds>;

/// Reads 2026-12-27T15:00:00Z, 2026-12-27 16:00:00.5+01:00, 12/27/26 3:00 PM, 27.12.2026 15:00, 27-Dec-2026,
/// a spreadsheet's serial number and Unix time. A time without a zone is UTC. Gives nothing for other text,
/// and for a date such as 1/2/2026, in which either number may be the month.
std::optional<Instant> parse_timestamp(std::string_view text);

/// Unordered if either text is not a time, or if the order depends on which number is the month.
std::partial_ordering compare_timestamps(std::string_view a, std::string_view b);

/// The same instant as 2026-12-27T15:00:00Z, or the text unchanged if that form cannot represent it.
std::string canonical_timestamp(std::string_view text);

/// The current time in UTC. `format` is as for strftime.
std::string utc_now(const char* format);

}  // namespace dnnsweep
