#include "backends/onednn/group_tiles.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr std::int64_t panel_columns = 64;  // the widest that oneDNN packs
/// Blocks are long enough to repay reading the tile again. Their limit also bounds the number of primitives.
constexpr std::int64_t least_block_rows = 64;
constexpr std::int64_t most_block_rows = 512;
/// Large enough to hide the overhead of a call at one row. Setup holds one tile for each thread.
constexpr std::int64_t most_tile_weights = 1 << 20;

std::vector<Range> split(Range range, std::int64_t count, std::int64_t grain) {
  std::vector<Range> parts;
  for (int index = 0; index < count; ++index) {
    const Range part = Thread{index, static_cast<int>(count)}.share(range.size(), grain);
    parts.push_back({range.begin + part.begin, range.begin + part.end});
  }
  return parts;
}

}  // namespace

// Columns are split before rows, so that each weight is read once.
std::vector<GroupTile> split_groups(std::span<const std::int64_t> starts, std::int64_t columns,
                                    std::int64_t depth, int threads) {
  const std::int64_t groups = std::ssize(starts) - 1;
  std::int64_t used = 0;
  for (std::int64_t group = 0; group < groups; ++group) used += starts[group + 1] > starts[group] ? 1 : 0;
  const std::int64_t tasks_each = divide_up(task_count(threads), used);
  const std::int64_t for_threads = divide_up(tasks_each, divide_up(starts.back(), used * most_block_rows));
  const std::int64_t tiles_each =
      std::min(divide_up(columns, panel_columns),
               std::max(for_threads, divide_up(columns * depth, most_tile_weights)));

  std::vector<GroupTile> tiles;
  for (std::int64_t group = 0; group < groups; ++group) {
    const Range rows{starts[group], starts[group + 1]};
    const std::int64_t blocks =
        std::max(divide_up(rows.size(), most_block_rows),
                 std::min(divide_up(tasks_each, tiles_each), rows.size() / least_block_rows));
    for (const Range part : split({0, columns}, tiles_each, panel_columns))
      tiles.push_back({group, part, split(rows, blocks, 1)});
  }
  // A thread first touches an equal share of the stored tiles. If only some groups have rows, this order
  // keeps that share where its tasks are, and the weights that a step reads on all NUMA nodes.
  if (used < groups) std::ranges::stable_sort(tiles, {}, [](const GroupTile& t) { return t.columns.begin; });
  return tiles;
}

}  // namespace dnnsweep::onednn
