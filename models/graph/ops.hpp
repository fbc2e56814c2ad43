// The operations of a graph. Each is defined in models/graph/ops/, as models/graph/op_rules.hpp describes.
#pragma once

#include "models/graph/op_variant.hpp"  // generated: it includes those definitions, and lists them in `Op`

namespace dnnsweep {

std::string_view op_name(const Op& op);
OpTraits traits_of(const Op& op);
/// The tensors that an op reads, in the order of its fields.
std::vector<TensorId> operands(const Op& op);
/// Those of them that are not a seeded cache.
std::vector<TensorId> operands_but_caches(const Op& op);
/// The op as a loss, or null.
const Loss* as_loss(const Op& op);
Loss* as_loss(Op& op);

}  // namespace dnnsweep
