#include "suite/workers/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <vector>

#include "suite/io/quantity.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> lines_of(const fs::path& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

/// The file's word at `index`. Nothing for "max" and -1, which mean no limit.
std::optional<std::int64_t> number_in(const fs::path& path, int index = 0) {
  std::ifstream file(path);
  std::string word;
  for (int i = 0; i <= index; ++i) {
    if (!(file >> word)) return std::nullopt;
  }
  const auto number = parse_integer(word);
  return number >= 0 ? number : std::nullopt;
}

std::optional<std::int64_t> number_after(const fs::path& path, std::string_view key) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (word == key && file >> word) return parse_integer(word);
  }
  return std::nullopt;
}

bool list_contains(std::string_view commas, std::string_view name) {
  return std::ranges::count(split(commas, ','), name) != 0;
}

/// From lines such as "4:cpu,cpuacct:/job"; version 2 has no controllers there.
std::optional<fs::path> own_group(const fs::path& root, std::string_view controller) {
  for (const std::string& line : lines_of(root / "proc/self/cgroup")) {
    const auto fields = split(line, ':');
    if (fields.size() < 3 || !(controller.empty() ? fields[1].empty() : list_contains(fields[1], controller)))
      continue;
    return line.substr(fields[0].size() + fields[1].size() + 2);
  }
  return std::nullopt;
}

/// The folders of this process's group and of those above it, in every hierarchy that may have `controller`.
std::vector<fs::path> group_folders(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> folders;
  for (const std::string& line : lines_of(root / "proc/self/mountinfo")) {
    // ID PARENT DEVICE GROUP MOUNT_POINT ... - TYPE SOURCE OPTIONS
    const auto fields = split(line, ' ');
    if (fields.size() < 10) continue;
    const std::string_view type = fields[fields.size() - 3];
    if (type != "cgroup2" && !(type == "cgroup" && list_contains(fields.back(), controller))) continue;
    const auto group = own_group(root, type == "cgroup" ? controller : "");
    if (!group) continue;
    folders.push_back(root / fs::path(fields[4]).relative_path());
    for (const fs::path& part : group->lexically_relative(fields[3])) {
      if (part == "..") break;
      folders.push_back(folders.back() / part);
    }
  }
  return folders;
}

template <class Number>
void lower_limit(std::optional<Number>& limit, Number value) {
  limit = std::min(limit.value_or(value), value);
}

struct MemoryFiles {
  const char* limit;
  const char* usage;
  std::string statistic_prefix;
};

}  // namespace

std::optional<double> cgroup_cpu_quota(const fs::path& root) {
  std::optional<double> tightest;
  const auto consider = [&](std::optional<std::int64_t> quota, std::optional<std::int64_t> period) {
    if (quota && period > 0)
      lower_limit(tightest, static_cast<double>(*quota) / static_cast<double>(*period));
  };
  for (const fs::path& folder : group_folders(root, "cpu")) {
    consider(number_in(folder / "cpu.max"), number_in(folder / "cpu.max", 1));
    consider(number_in(folder / "cpu.cfs_quota_us"), number_in(folder / "cpu.cfs_period_us"));
  }
  return tightest;
}

std::optional<std::int64_t> cgroup_memory_left_bytes(const fs::path& root) {
  std::optional<std::int64_t> tightest;
  for (const fs::path& folder : group_folders(root, "memory")) {
    for (const MemoryFiles& files :
         {MemoryFiles{"memory.max", "memory.current", ""}, MemoryFiles{"memory.high", "memory.current", ""},
          MemoryFiles{"memory.limit_in_bytes", "memory.usage_in_bytes", "total_"}}) {
      const auto limit = number_in(folder / files.limit);
      if (!limit) continue;
      std::int64_t used = number_in(folder / files.usage).value_or(0);
      for (const char* cache : {"active_file", "inactive_file"}) {
        used -= number_after(folder / "memory.stat", files.statistic_prefix + cache).value_or(0);
      }
      lower_limit(tightest, *limit - std::clamp<std::int64_t>(used, 0, *limit));
    }
  }
  return tightest;
}

std::optional<std::int64_t> memory_left_bytes(const fs::path& root) {
  auto left = cgroup_memory_left_bytes(root);
  if (const auto kib = number_after(root / "proc/meminfo", "MemAvailable:")) lower_limit(left, *kib * 1024);
  return left;
}

std::int64_t oom_kills() { return number_after("/proc/vmstat", "oom_kill").value_or(0); }

}  // namespace dnnsweep
