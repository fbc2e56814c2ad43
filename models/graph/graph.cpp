#include "models/graph/graph.hpp"

#include <algorithm>

namespace dnnsweep {

std::vector<TensorId> Graph::parameters() const {
  std::vector<TensorId> ids;
  for (int id = 0; id < std::ssize(tensors); ++id) {
    if (tensors[TensorId{id}].role == Role::parameter) ids.push_back(TensorId{id});
  }
  return ids;
}

bool Graph::takes_gradient(TensorId id) const {
  const Role role = tensors[id].role;
  return settings.training() && (role == Role::activation || role == Role::parameter);
}

bool Graph::has_op_that(bool OpTraits::* trait) const {
  return std::ranges::any_of(nodes, [&](const Node& node) { return traits_of(node.op).*trait; });
}

Shape output_shape(const Op& op, const Tensors& tensors) {
  return std::visit([&](const auto& each) { return each.shape(tensors); }, op);
}

}  // namespace dnnsweep
