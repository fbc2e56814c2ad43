// The rules that split work, checked by counting at the thread counts of large machines.
#include <gmock/gmock.h>

#include "backends/bandwidth/bandwidth.hpp"
#include "backends/onednn/conv_tiles.hpp"
#include "backends/onednn/group_tiles.hpp"
#include "backends/onednn/matmul_plan.hpp"
#include "backends/onednn/recurrent_split.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::onednn {
namespace {

class Splits : public ::testing::TestWithParam<int> {
 protected:
  const int threads = GetParam();
};

INSTANTIATE_TEST_SUITE_P(Threads, Splits, ::testing::Values(2, 16, 64, 192),
                         ::testing::PrintToStringParamName());

std::int64_t multiply_adds(const Tile& tile) {
  return tile.rows.size() * tile.columns.size() * tile.depth.size();
}

void expect_even(const std::vector<Tile>& tiles, const Tile& full, int threads) {
  std::int64_t total = 0, largest = 0, sums = 0;
  for (const Tile& tile : tiles) {
    total += multiply_adds(tile);
    largest = std::max(largest, multiply_adds(tile));
    if (tile.depth.size() < full.depth.size()) sums += tile.rows.size() * tile.columns.size();
  }
  EXPECT_EQ(total, multiply_adds(full));
  EXPECT_LE(3 * largest, total / threads) << "a thread would wait long for the last tile";
  EXPECT_LE(sums, most_partial_sums);
}

TEST_P(Splits, AMatmulsTilesAreEvenAndItsPartialSumsLimited) {
  int tiled = 0, summed = 0;
  for (const std::int64_t rows : {48, 500, 4100, 200'000}) {
    for (const std::int64_t columns : {48, 500, 4100, 50'001}) {
      for (const std::int64_t depth : {48, 500, 4100, 1'000'000}) {
        for (int form = 0; form < 6; ++form) {
          const Tile full{{0, rows}, {0, columns}, {0, depth}};
          const Vectors vectors = form < 3 ? Vectors::avx2 : Vectors::avx512;
          const auto tiles = plan_matmul({full, form % 3 != 1, form % 3 != 2}, vectors, threads).tiles;
          if (tiles.empty()) continue;
          SCOPED_TRACE(::testing::Message()
                       << rows << " x " << columns << " x " << depth << ", form " << form);
          expect_even(tiles, full, threads);
          ++tiled;
          summed += tiles[0].depth.size() < depth ? 1 : 0;
        }
      }
    }
  }
  EXPECT_GT(tiled, 20);
  EXPECT_GT(summed, 0);
}

std::int64_t multiply_adds(const ConvShapes& s) {
  return element_count(s.output) * element_count(s.filter) / s.filter[0];
}

void expect_even(const std::vector<ConvTile>& tiles, const ConvShapes& full, int threads) {
  if (tiles.empty()) return;
  std::int64_t total = 0, largest = 0;
  for (const ConvTile& tile : tiles) {
    total += multiply_adds(tile.shapes);
    largest = std::max(largest, multiply_adds(tile.shapes));
  }
  EXPECT_EQ(total, multiply_adds(full));
  EXPECT_LE(2 * largest, total / threads);
}

TEST_P(Splits, AConvolutionsTilesAreEvenAndItsPartialSumsLimited) {
  int summed = 0;
  for (const std::int64_t batch : {1, 6, 32, 256, 768}) {
    for (const std::int64_t channels : {16, 64, 160, 2048}) {
      for (const std::int64_t side : {7, 56, 300}) {
        SCOPED_TRACE(::testing::Message() << batch << " x " << channels << " x " << side);
        const Shape image{batch, channels, side, side};
        const ConvShapes full{image, image, {channels, channels, 3, 3}, {1, 1}, {1, 1}, {1, 1}};
        const auto sums = split_reduction(full, task_count(threads));
        for (const auto& tiles :
             {sums, split_output(full, task_count(threads)), split_channels(full, task_count(threads))})
          expect_even(tiles, full, threads);
        EXPECT_LE(std::ssize(sums) * element_count(full.filter), most_partial_sums);
        summed += sums.empty() ? 0 : 1;
      }
    }
  }
  EXPECT_GT(summed, 0);
}

TEST_P(Splits, ACellUsesAllThreadsOnlyIfItIsLarge) {
  const auto lstm = [&](std::int64_t width, std::int64_t batch) {
    return split_recurrent({batch, 4 * width * width, true}, threads);
  };
  EXPECT_EQ(lstm(64, 1).threads, 1);
  EXPECT_TRUE(lstm(100, 8).by_batch);
  EXPECT_EQ(lstm(100, 8).threads, std::min(threads, 8));
  EXPECT_FALSE(lstm(900, 16).by_batch);
  for (const std::int64_t width : {100, 256, 500, 900}) {
    const RecurrentSplit split = lstm(width, 1024);
    EXPECT_GE(2 * split.threads, threads) << width;
    EXPECT_LE(split.by_batch ? split.threads * 4 * width * width : 0, most_partial_sums) << width;
  }
}

TEST_P(Splits, AGridGivesEachPlaceToOneThreadAndLeavesFewOut) {
  for (const std::int64_t most_rows : {1, 2, 5, 15, 63, 100, 1000}) {
    std::set<std::pair<int, int>> places;
    std::int64_t size = 0;
    for (int index = 0; index < threads; ++index) {
      const auto place = Thread{index, threads}.in_grid(most_rows);
      if (!place) continue;
      const auto [down, across] = *place;
      EXPECT_LE(down.count, most_rows);
      EXPECT_TRUE(places.emplace(down.index, across.index).second);
      size = std::int64_t{down.count} * across.count;
    }
    EXPECT_EQ(std::ssize(places), size);
    EXPECT_GE(4 * size, 3 * threads) << most_rows;
  }
}

/// `rows` for each of every `period` groups, and none for the others.
std::vector<std::int64_t> group_starts(std::int64_t groups, std::int64_t period, std::int64_t rows) {
  std::vector<std::int64_t> starts{0};
  for (std::int64_t group = 0; group < groups; ++group)
    starts.push_back(starts.back() + (group % period == 0 ? rows : 0));
  return starts;
}

TEST_P(Splits, EveryThreadHasAnEvenShareOfTheExperts) {
  // Groups, their period, rows, columns and depth: Qwen3-30B-A3B and Mixtral, in decode and in prefill.
  for (const Shape& sizes :
       {Shape{128, 16, 1, 1536, 2048}, Shape{128, 16, 1, 2048, 768}, Shape{128, 1, 128, 1536, 2048},
        Shape{8, 4, 1, 28672, 4096}, Shape{8, 1, 512, 4096, 14336}, Shape{4, 1, 50'001, 100, 256}}) {
    SCOPED_TRACE(::testing::PrintToString(sizes));
    const std::vector<std::int64_t> starts = group_starts(sizes[0], sizes[1], sizes[2]);
    std::int64_t stored = 0, total = 0, largest = 0;
    for (const auto& [group, columns, blocks] : split_groups(starts, sizes[3], sizes[4], threads)) {
      stored += columns.size();
      EXPECT_TRUE(blocks.size() <= 1 || sizes[2] > 256) << "a weight would be read twice";
      for (const Range block : blocks) {
        EXPECT_TRUE(block.begin >= starts[group] && block.end <= starts[group + 1]);
        total += block.size() * columns.size();
        largest = std::max(largest, block.size() * columns.size());
      }
    }
    EXPECT_EQ(stored, sizes[0] * sizes[3]);
    EXPECT_EQ(total, starts.back() * sizes[3]);
    EXPECT_LE(largest, total / threads);
  }
}

TEST_P(Splits, TheExpertsThatAStepReadsAreSpreadOverTheirMemory) {
  const std::vector<GroupTile> tiles = split_groups(group_starts(8, 8, 1), 28672, 4096, threads);
  const auto has_rows = [](const GroupTile& tile) { return !tile.blocks.empty(); };
  const std::span first_half(tiles.data(), tiles.size() / 2);
  EXPECT_EQ(2 * std::ranges::count_if(first_half, has_rows), std::ranges::count_if(tiles, has_rows));
}

TEST(Bandwidth, CountsEveryCacheOnce) {
  const testing::Scratch scratch;
  const auto cache = [&](const std::string& folder, const char* sharers, const char* size) {
    std::filesystem::create_directories(scratch.path() / folder);
    scratch.write(folder + "/shared_cpu_list", sharers);
    scratch.write(folder + "/size", size);
  };
  for (const int cpu : {0, 1, 2, 3}) {
    const std::string folder = "cpu" + std::to_string(cpu) + "/cache/index";
    cache(folder + "2", std::to_string(cpu).c_str(), "1024K\n");
    cache(folder + "3", cpu < 2 ? "0-1\n" : "2-3\n", "32768K\n");
  }
  scratch.write("online", "0-3\n");
  EXPECT_EQ(cache_bytes(scratch.path()), (4 + 2 * 32) << 20);
}

}  // namespace
}  // namespace dnnsweep::onednn
