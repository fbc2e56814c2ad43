#include "models/graph/quantisation.hpp"

namespace dnnsweep {

std::vector<MatmulOperands> quantised_matmuls(const Op& op, const Tensors& tensors, Precision precision) {
  constexpr std::int64_t least_channels = 16;
  if (const auto* dense = std::get_if<Dense>(&op); dense && is_quantised(precision))
    return {{dense->input, dense->weight}};
  if (const auto* experts = std::get_if<Experts>(&op); experts && is_quantised(precision))
    return {{experts->input, experts->gate_and_up}, {experts->down, experts->down}};
  const auto* conv = std::get_if<Conv>(&op);
  if (conv && quantises_inputs(precision) && conv->groups == 1 &&
      tensors[conv->input].shape[1] >= least_channels)
    return {{conv->input, conv->weight}};
  return {};
}

std::int64_t quantised_bytes(const Tensor& weight, Precision precision) {
  const std::optional<IntegerFormat> format = integer_format(precision);
  if (!format) return sum({weight.size(), sizeof(float)});
  const std::int64_t outputs = weight.shape.front();
  const std::int64_t inputs = weight.size() / outputs;
  const std::int64_t packed = format->bits == 4 ? (inputs + 1) / 2 : inputs;
  return product({outputs, sum({packed, product({format->groups(inputs), format->bf16_scales ? 2 : 4})})});
}

}  // namespace dnnsweep
