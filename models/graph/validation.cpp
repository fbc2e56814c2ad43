#include "models/graph/validation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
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

template <class Number>
void require_within(std::string_view name, Number value, std::type_identity_t<Number> min,
                    std::type_identity_t<Number> max) {
  require(value >= min && value <= max, "{} must be from {} to {}, not {}", name, min, max, value);
}

template <class Each, class... Ops>
constexpr bool is_any_of = (std::is_same_v<Each, Ops> || ...);

/// Backends store a tensor of four axes as an image, so these do not take one.
template <class Each>
constexpr bool works_on_rows = is_any_of<Each, Dense, LayerNorm, RmsNorm, SwiGlu, SoftmaxLoss>;

template <class Each>
constexpr bool takes_any_batch_axis =
    works_on_rows<Each> || is_any_of<Each, Relu, Gelu, HuberLoss, Embedding>;

/// The role of the tensors in a field. An input may stand for an activation.
template <class Each>
Role role_of(std::string_view field) {
  if (field == "tokens" || (field == "target" && !std::is_same_v<Each, HuberLoss>)) return Role::indices;
  if (field == "target" || field == "keys" || field == "values") return Role::input;
  constexpr auto computed = name_list("input", "inputs", "residual", "memory", "past");
  return std::ranges::count(computed, field) != 0 ? Role::activation : Role::parameter;
}

/// Backends lay a parameter out for its use, and add up the gradients only of these. Nodes may share a
/// parameter if this is the same for them, and not empty.
std::string kind_of_sharing(const Op& op, TensorId parameter) {
  if (const auto* conv = std::get_if<Conv>(&op)) return fmt::format("conv {} {}", conv->groups, conv->stride);
  const auto* embedding = std::get_if<Embedding>(&op);
  return std::holds_alternative<Dense>(op) || (embedding && embedding->positions != parameter) ? "dense" : "";
}

void check_tensor(const Tensor& tensor) {
  if (tensor.role == Role::activation) return;
  require(!tensor.shape.empty() && tensor.shape.size() <= max_axes, "shape must have 1 to {} axes, not {}",
          max_axes, tensor.shape.size());
  for (const std::int64_t size : tensor.shape) require_within("a size", size, 1, max_size);
  element_count(tensor.shape);
  const Fill& fill = tensor.fill;
  require_within("fill.stream", fill.stream, 0, max_size);
  require_within("fill.first", fill.first, 0, max_size);
  require_within("fill.row_gap", fill.row_gap, 0, max_size);
  require_within("fill.offset", fill.offset, -max_value, max_value);
  require_within("fill.scale", fill.scale, -max_value, max_value);
  if (tensor.role == Role::indices) require_within("fill.classes", fill.classes, 1, max_size);
}

/// What an op's shape rule takes for granted.
struct Preconditions {
  const Graph& graph;

  void operator()(const auto& /*op*/) const {}
  void operator()(const Recurrent& op) const {
    for (const auto* list : {&op.state_weights, &op.input_biases, &op.state_biases})
      require(list->size() == op.input_weights.size(), "its four lists must have one tensor for each layer");
  }
  void operator()(const Embedding& op) const {
    require(!op.positions || graph.batch_axis == 0, "positions need a batch_axis of 0");
    require(graph[op.tokens].fill.classes <= graph[op.table].shape[0],
            "{} has {} classes, and {} only {} rows", graph[op.tokens].name, graph[op.tokens].fill.classes,
            graph[op.table].name, graph[op.table].shape[0]);
  }
  void operator()(const CachedAttention& op) const {
    require(!op.past || graph[*op.past].shape.size() == 3, "past must have 3 axes");
  }
  void operator()(const GroupedCachedAttention& op) const {
    require(!op.keys || graph[*op.keys].shape.size() == 3, "keys must have 3 axes");
  }
};

/// What an op's shape rule does not check.
struct Postconditions {
  const Graph& graph;

  void operator()(const auto& /*op*/) const {}
  void operator()(const Conv& op) const {
    const Shape& filter = graph[op.weight].shape;
    require(graph[op.input].shape[1] % op.groups == 0 && filter[0] % op.groups == 0,
            "groups ({}) must divide the channels of the input and of the output", op.groups);
    require_within("padding", op.padding, 0, filter[2] - 1);
  }
  void operator()(const Pool& op) const { require_within("padding", op.padding, 0, op.window / 2); }
  void operator()(const SoftmaxLoss& op) const {
    require(graph[op.target].fill.classes <= graph[op.input].shape.back(),
            "{} has {} classes, and {} only {}", graph[op.target].name, graph[op.target].fill.classes,
            graph[op.input].name, graph[op.input].shape.back());
  }
  void operator()(const FocalLoss& op) const {
    const std::int64_t anchors = graph[op.target].shape.back();
    require(graph[op.input].shape[1] % anchors == 0, "the {} anchors must divide the channels", anchors);
  }
};

class Validator {
 public:
  explicit Validator(Graph& graph) : graph_(graph) {}

  void run() {
    require(graph_.tensors.size() <= max_tensors, "it is over the limit of {} tensors", max_tensors);
    require_within("batch_axis", graph_.batch_axis, 0, 1);
    for_each_tensor([](TensorId, const Tensor& tensor) { check_tensor(tensor); });
    for (std::size_t index = 0; index < graph_.nodes.size(); ++index) {
      const Node& node = graph_.nodes[index];
      try {
        std::visit([&](const auto& op) { check_node(node, op); }, node.op);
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

  void check_operand(const Node& node, std::string_view field, TensorId id, Role role) {
    const Tensor& tensor = tensor_in(field, id);
    const bool is_input = role == Role::activation && tensor.role == Role::input && !as_loss(node.op);
    require(tensor.role == role || is_input, "{} must have the role {}, and {} has {}", field, name_of(role),
            tensor.name, name_of(tensor.role));
    read_.insert(id);
    if (role == Role::parameter && !node.prefill) {
      const std::string kind = kind_of_sharing(node.op, id);
      const auto [first, is_new] = sharing_.emplace(id, kind);
      require(is_new || (!kind.empty() && first->second == kind),
              "{} is already in use; only dense layers and tables, or convolutions with the same groups, "
              "share parameters",
              tensor.name);
    }
    if (tensor.role != Role::activation) return;
    require(producers_.contains(id), "{} is {}, which no earlier node computes", field, tensor.name);
    require(!losses_.contains(id), "{} is {}, which is a loss", field, tensor.name);
    require(producers_.at(id)->prefill == (node.prefill || field == "past"),
            "only nodes with prefill, and a cache's past, read the outputs of nodes with prefill");
  }

  template <class Each>
  void check_fields(const Node& node, const Each& op) {
    op.fields(op, [&]<class Field>(std::string_view name, const Field& field) {
      if constexpr (std::is_same_v<Field, TensorId>) {
        check_operand(node, name, field, role_of<Each>(name));
      } else if constexpr (std::is_same_v<Field, std::optional<TensorId>>) {
        if (field) check_operand(node, name, *field, role_of<Each>(name));
      } else if constexpr (std::is_same_v<Field, std::vector<TensorId>>) {
        require(!field.empty(), "{} is empty", name);
        for (const TensorId id : field) check_operand(node, name, id, role_of<Each>(name));
      } else if constexpr (std::is_same_v<Field, std::int64_t>) {
        constexpr auto from_zero = name_list("padding", "first_position", "layer");
        require_within(name, field, std::ranges::count(from_zero, name) != 0 ? 0 : 1, max_size);
      } else if constexpr (std::is_same_v<Field, double>) {
        require_within(name, field, 1 / max_value, max_value);
      }
    });
  }

  template <class Each>
  void check_mode_and_axes(const Node& node, const Each& op) const {
    const Mode mode = graph_.settings.mode;
    const bool decodes = node.prefill || is_any_of<Each, CachedAttention, GroupedCachedAttention>;
    require(!decodes || mode == Mode::decode, "it needs the mode decode");
    require(!std::is_same_v<Each, LastPosition> || mode == Mode::prefill, "it needs the mode prefill");
    if constexpr (std::is_same_v<Each, GroupedAttention>)
      require(!op.writes_cache || mode == Mode::prefill, "writes_cache needs the mode prefill");
    require(!node.prefill || !as_loss(node.op), "a loss cannot have prefill");
    const int axis = std::is_same_v<Each, Recurrent> ? 1 : 0;
    require(takes_any_batch_axis<Each> || graph_.batch_axis == axis, "it needs a batch_axis of {}", axis);

    const Tensor& first = graph_[operands(node.op).front()];
    const int least_axes = std::is_same_v<Each, Embedding> ? 2 : 2 + graph_.batch_axis;
    require(std::ssize(first.shape) >= least_axes, "{} has shape {}, expected {} axes or more", first.name,
            first.shape, least_axes);
    require(!works_on_rows<Each> || first.shape.size() < 4, "{} is an image; pool it with global_pool first",
            first.name);
  }

  template <class Each>
  void check_node(const Node& node, const Each& op) {
    check_fields(node, op);
    check_mode_and_axes(node, op);
    Preconditions{graph_}(op);
    const Shape shape = op.shape(graph_.tensors);
    Postconditions{graph_}(op);
    for (const std::int64_t size : shape) require_within("a size of the output", size, 1, max_size);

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
  std::map<TensorId, std::string> sharing_;
  std::set<TensorId> read_, losses_;
  std::set<std::string_view> names_;
};

}  // namespace

void validate(Graph& graph) { Validator(graph).run(); }

}  // namespace dnnsweep
