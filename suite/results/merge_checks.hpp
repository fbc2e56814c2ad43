// Checks that merged rows form one complete sweep, measured with one method.
#pragma once

#include <string>
#include <vector>

#include "suite/results/merge.hpp"
#include "suite/results/platform_key.hpp"

namespace dnnsweep {

/// Warns of each backend whose rows differ in device, library or method.
void warn_of_mixed_rows(Merged& merged);

/// Names the missing cases where they are `expected`. Otherwise the rows' `shard` and `sweep_cases` tell
/// which shards are missing, and how many cases.
void find_gaps(Merged& merged, const std::vector<Case>& expected);

/// The shards of a sweep may run on different devices, and a row whose worker never started has none. So
/// coverage of a sweep is checked by backend and thread count.
PlatformKey platform_without_device(const Row& row);

/// The row's case as it was requested, its backend and its threads, on a machine: what a retry has in common
/// with the row that it replaces.
std::string attempt_of(const Row& row, std::string_view machine);
std::string attempt_of(std::string_view request_id, const PlatformKey& platform, std::string_view machine);
inline constexpr std::string_view any_machine = "*";

inline constexpr std::size_t max_listed = 100;
/// The title, followed by at most `limit` items, one on each line.
std::string listing(const std::string& title, const std::vector<std::string>& items,
                    std::size_t limit = max_listed);

}  // namespace dnnsweep
