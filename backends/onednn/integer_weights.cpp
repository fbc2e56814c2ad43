#include "backends/onednn/integer_weights.hpp"

#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

template <class P>
void pack_row(P /*packing*/, std::span<const std::int8_t> integers, std::uint32_t* words) {
  for (std::int64_t word = 0; word < std::ssize(integers) / P::per_word; ++word) {
    std::uint32_t packed = 0;
#pragma GCC unroll 8
    for (int i = 0; i < P::per_word; ++i)
      packed |= static_cast<std::uint32_t>(integers[word * P::per_word + i] + P::offset)
                << (i * 32 / P::per_word);
    words[word * panel_outputs] = packed;
  }
}

/// `first_row` is the tensor's row at which `weights` start.
void seed_panel(const Tensor& tensor, std::int64_t seed, const IntegerFormat& format, std::int64_t first_row,
                const IntegerWeights& weights, std::int64_t panel) {
  std::vector<float> values(weights.inputs);
  std::vector<std::int8_t> integers(weights.groups() * group_inputs);
  std::vector<float> scales(weights.scale_groups());
  for (std::int64_t lane = 0; lane < panel_outputs; ++lane) {
    const std::int64_t row = panel * panel_outputs + lane;
    if (row < weights.outputs) {
      fill_values(tensor, seed, (first_row + row) * weights.inputs, values);
    } else {
      std::ranges::fill(values, 0);
    }
    quantise_row(format, values, integers, scales);
    weights.with_packing([&](auto packing) { pack_row(packing, integers, weights.words_of(panel) + lane); });
    for (std::int64_t group = 0; group < std::ssize(scales); ++group)
      store(weights.scales_of(panel, group)[lane], scales[group]);
  }
}

}  // namespace

IntegerTiles integer_weights(CpuLowering& cpu, TensorId id, Precision precision,
                             const std::vector<Range>& row_ranges) {
  static_assert(integer_format(Precision::w4a16)->group == group_inputs);
  const Tensor& tensor = cpu.graph()[id];
  const IntegerFormat format = *integer_format(precision);
  std::vector<IntegerWeights> tiles;
  std::int64_t bytes = 0, panels = 0;
  for (const Range rows : row_ranges) {
    const IntegerWeights& tile = tiles.emplace_back(format.bits, rows.size(), tensor.shape[1]);
    bytes = sum({bytes, tile.word_bytes(), tile.scale_bytes()});
    panels += tile.panels();
  }

  const auto store_in = [&](Buffer stored) {
    for (std::int64_t at = 0; IntegerWeights& tile : tiles) {
      tile.words = stored.slice(at, tile.word_bytes());
      tile.scales = stored.slice(at + tile.word_bytes(), tile.scale_bytes());
      at += tile.word_bytes() + tile.scale_bytes();
    }
  };
  const Layout layout = row_major({bytes}, Type::u8);
  const auto make = [&] {
    const Buffer stored = cpu.allocate(layout);
    store_in(stored);
    const auto fill = [=, &tensor, seed = cpu.settings().seed](Thread thread) {
      const Range mine = thread.share(panels);
      std::int64_t first = 0;
      for (std::size_t i = 0; i < tiles.size(); first += tiles[i++].panels()) {
        const std::int64_t end = std::min(mine.end - first, tiles[i].panels());
        for (std::int64_t panel = std::max<std::int64_t>(mine.begin - first, 0); panel < end; ++panel)
          seed_panel(tensor, seed, format, row_ranges[i].begin, tiles[i], panel);
      }
    };
    cpu.emit_in(Phase::setup, "dnnsweep:seed", {stored}, CpuLowering::parallel(fill));
    return stored;
  };
  const Buffer stored = tiles.size() == 1 ? cpu.parameters().packed_once(id, layout, make) : make();
  store_in(stored);
  return {stored, tiles};
}

}  // namespace dnnsweep::onednn
