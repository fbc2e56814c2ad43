#include "models/graph/quantisation.hpp"

namespace dnnsweep {

std::vector<MatmulOperands> quantised_matmuls(const Op& op, const Tensors& tensors, Precision precision) {
  if (!is_quantised(precision)) return {};
  return std::visit(
      [&](const auto& each) -> std::vector<MatmulOperands> {
        if constexpr (requires { each.quantised_matmuls(tensors, precision); })
          return each.quantised_matmuls(tensors, precision);
        return {};
      },
      op);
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
