// Places buffers in one arena, so that those whose lifetimes do not overlap may share memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace dnnsweep {

inline constexpr std::int64_t buffer_alignment = 256;

struct Lifetime {
  std::int64_t bytes = 0;
  std::int64_t first = 0;  // the first and last step that use the buffer
  std::int64_t last = 0;
};

struct MemoryPlan {
  std::vector<std::int64_t> offsets;  // one for each lifetime, each aligned
  std::int64_t bytes = 0;
};

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes);

}  // namespace dnnsweep
