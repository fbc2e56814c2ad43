// What the definitions in models/graph/ops/ are written with. An op is a struct with these members:
//
//   name                  its first member, by which CMake finds it
//   fields(op, visit)     each field once; the protocol and the walks over operands come from this list
//   shape(tensors)        of its output; it throws ModelError where the operands do not fit
//
// It has the following only where they apply:
//
//   traits()                               an OpTraits
//   check(graph)                           what else a user's graph must obey, once the shapes fit
//   sharing(parameter)                     a Sharing; without it, no other node may use its parameters
//   quantised_matmuls(tensors, precision)  the MatmulOperands that a quantised precision covers
//   multiply_adds(tensors)                 of its matmuls and convolutions
//   reads(tensors)                         the elements that it reads, if they are not all of its operands'
//   rows_read(graph)                       a RowsRead for each weight of which it reads only a part
//   cache_size(tensors)                    the values that each step stores in memory that outlives it
//   loaded_cache_size(tensors)             the values of a cache that the load fills, and that is no operand
//
// A Graph holds ops, so `graph` is a `const auto&`. Nearly every source includes the definitions, so they
// include no fmt, and report errors through the functions below.
#pragma once

#include <optional>

#include "models/graph/settings.hpp"
#include "models/graph/tensor.hpp"

namespace dnnsweep {

/// What an op applies last, after its bias and its residual.
enum class Activation { none, relu, relu6 };
constexpr auto names(Activation) { return name_list("none", "relu", "relu6"); }

/// What a field may hold. A real number must be positive.
struct FieldRule {
  Role role = Role::activation;  // of a tensor; an input may stand for an activation
  std::int64_t least = 1;        // of an integer
  bool from_prefill = false;     // a node with `prefill` computes the tensor
  bool is_cache = false;         // the seeded tensor stays on the device, whatever the feed
};

/// Lists a field in `fields`. Any further arguments initialise its FieldRule.
#define DNNSWEEP_FIELD(field, ...) visit(#field, op.field, FieldRule{__VA_ARGS__})

inline constexpr int any_axis = -1;

struct OpTraits {
  int batch_axis = 0;                          // that the graph must have, or any_axis
  bool takes_images = true;                    // backends store a tensor of four axes as an image
  std::optional<Mode> mode = {};               // the only one in which it runs
  bool branches = false;                       // rounding can send a gradient another way, as at a ReLU
  bool backward_reads_output = true;           // if not, a later node may overwrite the output
  bool mixes_examples = false;                 // so its result depends on the number of ranks
  bool depends_on_place = false;               // an example's result changes as a feed rotates the batch
  bool also_reads_input_unquantised = false;   // so its producer cannot write only 8 bits
  std::string_view refused_if_quantised = {};  // if it has no quantised precision, its name in the refusal
};

/// Backends lay a parameter out for its use. Nodes may share one if this is equal for them, and has a layout.
struct Sharing {
  std::string_view layout = {};
  Shape options = {};  // that the layout depends on

  bool operator==(const Sharing&) const = default;
};

/// The two operands of a matmul or convolution.
struct MatmulOperands {
  TensorId input{};  // an input that exists only inside an op goes by the id of the weight
  TensorId weight{};
};

struct RowsRead {
  TensorId weight{};
  std::int64_t count = 0;  // along its first axis
};

/// An argument of a message: a number, or a tensor's name.
struct NumberOrName {
  NumberOrName(std::int64_t value) : number(value) {}
  NumberOrName(const Tensor& named) : tensor(&named) {}

  std::int64_t number = 0;
  const Tensor* tensor = nullptr;
};

// Each of these throws ModelError. The arguments replace the {} of a message.
void expect(bool holds, const char* otherwise, std::initializer_list<NumberOrName> arguments = {});
void expect_within(std::string_view name, std::int64_t value, std::int64_t min, std::int64_t max);
void expect_shape(const Tensor& tensor, const Shape& shape);
void expect_shape(const Tensors& tensors, std::optional<TensorId> id, const Shape& shape);
const Shape& shape_of_rank(const Tensor& tensor, std::size_t rank);
/// The number of window positions along an axis.
std::int64_t window_count(std::int64_t size, std::int64_t window, std::int64_t stride, std::int64_t padding,
                          bool round_up = false);
/// The shape of images that are concatenated along their channels.
Shape side_by_side(const Tensors& tensors, const std::vector<TensorId>& images);

}  // namespace dnnsweep
