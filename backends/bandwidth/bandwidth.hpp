// The memory bandwidth of a CPU. All backends measure it with this code, so that their rooflines agree.
#pragma once

#include <cstdint>
#include <filesystem>

namespace dnnsweep {

/// The total size of all the machine's caches, each counted once however many processors share it.
std::int64_t cache_bytes(const std::filesystem::path& processors = "/sys/devices/system/cpu");

/// The bytes a second that all OpenMP threads sustain while they read four times as much memory as the caches
/// hold, and at least 512 MiB. It is the median pass of the best of three access patterns.
double measure_read_bandwidth();

}  // namespace dnnsweep
