// The limits that a container or a batch job sets through control groups, of version 1 or 2.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace dnnsweep {

// Each gives the tightest limit of this process's group and its ancestors, if there is any. Tests pass
// another `root` in place of "/".

/// CPU seconds per second, such as 2.5 for two and a half CPUs.
std::optional<double> cgroup_cpu_quota(const std::filesystem::path& root = "/");
/// The limit, less what is in use and cannot be reclaimed. memory.high is a limit too, as the kernel
/// throttles a group above it.
std::optional<std::int64_t> cgroup_memory_left_bytes(const std::filesystem::path& root = "/");
/// What could be allocated now without swapping: the kernel's estimate for the whole host, or the above where
/// that is less.
std::optional<std::int64_t> memory_left_bytes(const std::filesystem::path& root = "/");

/// How many processes of the host the kernel has killed for lack of memory.
std::int64_t oom_kills();

}  // namespace dnnsweep
