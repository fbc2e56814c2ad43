#include "backends/lowering/memory_plan.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "models/graph/tensor.hpp"

namespace dnnsweep {
namespace {

/// Buffers that are a multiple of the page size apart map to the same cache sets, and evict each other when
/// they are streamed together, as a weight and its optimizer state are. So such sizes are padded.
std::int64_t padded(std::int64_t bytes) {
  constexpr std::int64_t page_bytes = 4096;
  const std::int64_t aligned = sum({bytes, buffer_alignment - 1}) / buffer_alignment * buffer_alignment;
  return aligned % page_bytes == 0 ? sum({aligned, buffer_alignment}) : aligned;
}

/// A best-fit allocator over an arena that grows at its end.
class Arena {
 public:
  std::int64_t bytes() const { return end_; }

  std::int64_t take(std::int64_t bytes) {
    if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      remove(offset);
      if (size > bytes) add(offset + bytes, size - bytes);
      return offset;
    }
    std::int64_t offset = end_;
    if (!holes_.empty() && holes_.rbegin()->first + holes_.rbegin()->second == end_) {
      offset = holes_.rbegin()->first;
      remove(offset);
    }
    end_ = sum({offset, bytes});
    return offset;
  }

  void release(std::int64_t offset, std::int64_t bytes) {
    if (holes_.contains(offset + bytes)) bytes += remove(offset + bytes);
    if (auto before = holes_.lower_bound(offset); before != holes_.begin()) {
      const auto [start, size] = *--before;
      if (start + size == offset) {
        bytes += remove(start);
        offset = start;
      }
    }
    add(offset, bytes);
  }

 private:
  void add(std::int64_t offset, std::int64_t bytes) {
    holes_[offset] = bytes;
    by_size_.insert({bytes, offset});
  }

  std::int64_t remove(std::int64_t offset) {
    const std::int64_t bytes = holes_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<std::int64_t, std::int64_t> holes_;  // offset -> bytes
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;
  std::int64_t end_ = 0;
};

}  // namespace

MemoryPlan plan_memory(std::span<const Lifetime> lifetimes) {
  std::vector<std::size_t> order(lifetimes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {},
                    [&](std::size_t i) { return std::tuple(lifetimes[i].first, -lifetimes[i].last, i); });

  MemoryPlan plan{std::vector<std::int64_t>(lifetimes.size())};
  Arena arena;
  std::set<std::pair<std::int64_t, std::size_t>> live;  // by last step
  for (const std::size_t i : order) {
    while (!live.empty() && live.begin()->first < lifetimes[i].first) {
      const std::size_t dead = live.extract(live.begin()).value().second;
      arena.release(plan.offsets[dead], padded(lifetimes[dead].bytes));
    }
    plan.offsets[i] = arena.take(padded(lifetimes[i].bytes));
    live.insert({lifetimes[i].last, i});
  }
  plan.bytes = arena.bytes();
  return plan;
}

}  // namespace dnnsweep
