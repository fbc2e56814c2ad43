#include "models/graph/validation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <map>
#include <set>

#include "models/graph/batch.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep {
namespace {

constexpr std::int64_t max_size = std::numeric_limits<std::int32_t>::max();
constexpr double max_value = 1e30;

template <class... Arguments>
void require(bool holds, fmt::format_string<Arguments...> otherwise, Arguments&&... arguments) {
  if (!holds) throw ModelError(fmt::format(otherwise, std::forward<Arguments>(arguments)...));
}

void expect_real_within(std::string_view name, double value, double min, double max) {
  require(value >= min && value <= max, "{} must be from {} to {}, not {}", name, min, max, value);
}

Sharing sharing_of(const Op& op, TensorId parameter) {
  return std::visit(
      [&](const auto& each) -> Sharing {
        if constexpr (requires { each.sharing(parameter); }) return each.sharing(parameter);
        return {};
      },
      op);
}

void check_tensor(const Tensor& tensor) {
  if (tensor.role == Role::activation) return;
  require(!tensor.shape.empty() && tensor.shape.size() <= max_axes, "shape must have 1 to {} axes, not {}",
          max_axes, tensor.shape.size());
  for (const std::int64_t size : tensor.shape) expect_within("a size", size, 1, max_size);
  element_count(tensor.shape);
  const Fill& fill = tensor.fill;
  expect_within("fill.stream", fill.stream, 0, max_size);
  expect_within("fill.first", fill.first, 0, max_size);
  expect_within("fill.row_gap", fill.row_gap, 0, max_size);
  expect_real_within("fill.offset", fill.offset, -max_value, max_value);
  expect_real_within("fill.scale", fill.scale, -max_value, max_value);
  if (tensor.role == Role::indices) expect_within("fill.classes", fill.classes, 1, max_size);
}

class Validator {
 public:
  explicit Validator(Graph& graph) : graph_(graph) {}

  void run() {
    require(graph_.tensors.size() <= max_tensors, "it is over the limit of {} tensors", max_tensors);
    expect_within("batch_axis", graph_.batch_axis, 0, 1);
    for_each_tensor([](TensorId, const Tensor& tensor) { check_tensor(tensor); });
    for (std::size_t index = 0; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      try {
        check_node(node);
      } catch (const ModelError& error) {
        throw ModelError(fmt::format("node {} ({}): {}", index, op_name(node.op), error.what()));
      }
    }
    require(!losses_.empty(), "it has no loss node, so its results could not be verified");
    for_each_tensor([&](TensorId id, const Tensor&) {
      const bool for_cache = producers_.contains(id) && producers_.at(id)->prefill;
      require(read_.contains(id) || losses_.contains(id) || for_cache, "no node reads it");
    });
    count_work(graph_);
  }

 private:
  void for_each_tensor(const auto& check) const {
    for (int index = 0; index < std::ssize(graph_.tensors); ++index) {
      const Tensor& tensor = graph_[TensorId{index}];
      try {
        check(TensorId{index}, tensor);
      } catch (const ModelError& error) {
        throw ModelError(fmt::format("tensor {} ({}): {}", index, tensor.name, error.what()));
      }
    }
  }

  Tensor& tensor_in(std::string_view field, TensorId id) const {
    const int index = static_cast<int>(id);
    require(index >= 0 && index < std::ssize(graph_.tensors), "{} is tensor {}, but there are only {}", field,
            index, graph_.tensors.size());
    return graph_.tensors[id];
  }

  void check_operand(const Node& node, std::string_view field, TensorId id, FieldRule rule) {
    const Role role = rule.role;
    const Tensor& tensor = tensor_in(field, id);
    const bool is_input = role == Role::activation && tensor.role == Role::input && !as_loss(node.op);
    require(tensor.role == role || is_input, "{} must have the role {}, and {} has {}", field, name_of(role),
            tensor.name, name_of(tensor.role));
    read_.insert(id);
    if (role == Role::parameter && !node.prefill) {
      const Sharing sharing = sharing_of(node.op, id);
      const auto [first, is_new] = sharing_.emplace(id, sharing);
      require(is_new || (!sharing.layout.empty() && first->second == sharing),
              "{} is already in use; only dense layers and tables, or convolutions with the same groups, "
              "share parameters",
              tensor.name);
    }
    if (tensor.role != Role::activation) return;
    require(producers_.contains(id), "{} is {}, which no earlier node computes", field, tensor.name);
    require(!losses_.contains(id), "{} is {}, which is a loss", field, tensor.name);
    require(producers_.at(id)->prefill == (node.prefill || rule.from_prefill),
            "only nodes with prefill, and a cache's past, read the outputs of nodes with prefill");
  }

  template <class Field>
  void check_field(const Node& node, std::string_view name, const Field& field, FieldRule rule) {
    if constexpr (std::is_same_v<Field, TensorId>) {
      check_operand(node, name, field, rule);
    } else if constexpr (std::is_same_v<Field, std::optional<TensorId>>) {
      if (field) check_operand(node, name, *field, rule);
    } else if constexpr (std::is_same_v<Field, std::vector<TensorId>>) {
      require(!field.empty(), "{} is empty", name);
      for (const TensorId id : field) check_operand(node, name, id, rule);
    } else if constexpr (std::is_same_v<Field, std::int64_t>) {
      expect_within(name, field, rule.least, max_size);
    } else if constexpr (std::is_same_v<Field, double>) {
      expect_real_within(name, field, 1 / max_value, max_value);
    }
  }

  void check_mode_and_axes(const Node& node) const {
    const OpTraits traits = traits_of(node.op);
    const Mode mode = graph_.settings.mode, needed = traits.mode.value_or(mode);
    require(!node.prefill || mode == Mode::decode, "it needs the mode decode");
    require(mode == needed, "it needs the mode {}", name_of(needed));
    require(!node.prefill || !as_loss(node.op), "a loss cannot have prefill");
    require(traits.batch_axis == any_axis || traits.batch_axis == graph_.batch_axis,
            "it needs a batch_axis of {}", traits.batch_axis);

    const Tensor& first = graph_[operands(node.op).front()];
    const int least_axes = first.role == Role::indices ? 2 : 2 + graph_.batch_axis;
    require(std::ssize(first.shape) >= least_axes, "{} has shape {}, expected {} axes or more", first.name,
            first.shape, least_axes);
    require(traits.takes_images || first.shape.size() < 4, "{} is an image; pool it with global_pool first",
            first.name);
  }

  void check_node(const Node& node) {
    const auto each_field = [&](const char* name, const auto& field, FieldRule rule) {
      check_field(node, name, field, rule);
    };
    std::visit([&](const auto& op) { op.fields(op, each_field); }, node.op);
    check_mode_and_axes(node);
    const Shape shape = output_shape(node.op, graph_.tensors);
    std::visit(
        [&](const auto& op) {
          if constexpr (requires { op.check(graph_); }) op.check(graph_);
        },
        node.op);
    for (const std::int64_t size : shape) expect_within("a size of the output", size, 1, max_size);

    Tensor& output = tensor_in("output", node.output);
    require(output.role == Role::activation, "its output, {}, must have the role activation", output.name);
    require(producers_.emplace(node.output, &node).second, "an earlier node also computes {}", output.name);
    require(names_.insert(output.name).second, "an earlier node's output is also called {}", output.name);
    require(output.shape.empty() || output.shape == shape, "{} has shape {}, but the node gives {}",
            output.name, output.shape, shape);
    output.shape = shape;
    if (as_loss(node.op)) {
      losses_.insert(node.output);
    } else {
      require(shape[graph_.batch_axis] == batch_of(graph_), "its batch is {}, and that of node 0 is {}",
              shape[graph_.batch_axis], batch_of(graph_));
    }
  }

  Graph& graph_;
  std::map<TensorId, const Node*> producers_;
  std::map<TensorId, Sharing> sharing_;
  std::set<TensorId> read_, losses_;
  std::set<std::string_view> names_;
};

}  // namespace

void validate(Graph& graph) { Validator(graph).run(); }

}  // namespace dnnsweep
