// Numbers and durations as people write and read them. Nothing here depends on the locale.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace dnnsweep {

using Seconds = std::chrono::duration<double>;

/// A finite decimal number: 0.5, +3, 1e3, 1_024; 010 is ten.
std::optional<double> parse_real(std::string_view text);
/// The same, if it is an integer that fits: 64.0 and 1e3 are, 32.5 is not. All 63 bits are exact.
std::optional<std::int64_t> parse_integer(std::string_view text);
/// Numbers with units, which are required but for 0: 100ms, 2.5 s, 10m, 1h30m, 2d.
std::optional<Seconds> parse_duration(std::string_view text);
/// A size with its unit: 80GB, 512 MiB, 1.5T. Units are powers of ten, or of two with an `i`.
std::optional<std::int64_t> parse_bytes(std::string_view text);

/// About three significant digits, never with an exponent: 0.0123, 45.6, 12,345.
std::string format_number(double value);
/// 950, 12.3 k, 4.56 M, 7.89 G.
std::string format_count(double count);
/// 512 B, 1.50 MB, 23.0 GB, in powers of ten.
std::string format_bytes(double bytes);
/// 20 ms, 4.5 s, 3 min 20 s, 2 h 5 min, 3 d 4 h.
std::string format_duration(Seconds duration);

}  // namespace dnnsweep
