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

void seed_panels(const Tensor& tensor, std::int64_t seed, const IntegerFormat& format,
                 const IntegerWeights& weights, Range panels) {
  std::vector<float> values(weights.inputs);
  std::vector<std::int8_t> integers(weights.groups() * group_inputs);
  std::vector<float> scales(weights.scale_groups());
  for (std::int64_t row = panels.begin * panel_outputs; row < panels.end * panel_outputs; ++row) {
    if (row < weights.outputs) {
      fill_values(tensor, seed, row * weights.inputs, values);
    } else {
      std::ranges::fill(values, 0);
    }
    quantise_row(format, values, integers, scales);
    const std::int64_t panel = row / panel_outputs;
    const std::int64_t lane = row % panel_outputs;
    weights.with_packing([&](auto packing) { pack_row(packing, integers, weights.words_of(panel) + lane); });
    for (std::int64_t group = 0; group < std::ssize(scales); ++group)
      store(weights.scales_of(panel, group)[lane], scales[group]);
  }
}

}  // namespace

IntegerWeights integer_weights(CpuLowering& cpu, TensorId id, Precision precision) {
  static_assert(integer_format(Precision::w4a16)->group == group_inputs);
  const Tensor& tensor = cpu.graph()[id];
  const IntegerFormat format = *integer_format(precision);
  IntegerWeights weights{format.bits, tensor.shape[0], tensor.shape[1]};
  const std::int64_t outputs = weights.panels() * panel_outputs;
  const std::int64_t word_bytes = product({outputs, weights.groups(), group_inputs * format.bits / 8});
  const std::int64_t scale_bytes = product({outputs, weights.scale_groups(), sizeof(Bf16)});

  const auto store_in = [&](Buffer stored) {
    weights.words = stored.slice(0, word_bytes);
    weights.scales = stored.slice(word_bytes, scale_bytes);
  };
  const Layout bytes = row_major({sum({word_bytes, scale_bytes})}, Type::u8);
  store_in(cpu.parameters().packed_once(id, bytes, [&] {
    const Buffer stored = cpu.allocate(bytes);
    store_in(stored);
    cpu.emit_in(Phase::setup, "dnnsweep:seed", {stored},
                CpuLowering::parallel([=, &tensor, seed = cpu.settings().seed](Thread thread) {
                  seed_panels(tensor, seed, format, weights, thread.share(weights.panels()));
                }));
    return stored;
  }));
  return weights;
}

}  // namespace dnnsweep::onednn
