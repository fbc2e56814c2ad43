// The operations of a graph. Each has a `name`, lists its `fields` once (the protocol and the walks over
// operands come from that list), and gives its output `shape`. One with a matmul or convolution counts its
// `multiply_adds`; one that reads only part of an operand says how many elements it `reads`.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "models/graph/tensor.hpp"

namespace dnnsweep {

/// What an op applies last, after its bias and its residual.
enum class Activation { none, relu, relu6 };
constexpr auto names(Activation) { return name_list("none", "relu", "relu6"); }

enum class Cell { rnn, lstm, gru };
constexpr auto names(Cell) { return name_list("rnn", "lstm", "gru"); }
constexpr int gate_count(Cell cell) { return std::array{1, 4, 3}.at(static_cast<std::size_t>(cell)); }

enum class Pooling { max, average };
constexpr auto names(Pooling) { return name_list("max", "average"); }

#define DNNSWEEP_FIELD(field) visit(#field, op.field)

/// [..., in] -> [..., out]: activation(input * weight^T + bias + residual).
struct Dense {
  static constexpr std::string_view name = "dense";
  TensorId input{};
  TensorId weight{};                      // [out, in]
  std::optional<TensorId> bias = {};      // [out]
  std::optional<TensorId> residual = {};  // as the output
  Activation activation = Activation::none;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(weight), DNNSWEEP_FIELD(bias), DNNSWEEP_FIELD(residual),
        DNNSWEEP_FIELD(activation);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
};

/// [N, C, H, W] -> [N, K, H', W']: activation(cross-correlation + bias + residual).
struct Conv {
  static constexpr std::string_view name = "conv";
  TensorId input{};
  TensorId weight{};                      // [K, C / groups, k, k]
  std::optional<TensorId> bias = {};      // [K]
  std::optional<TensorId> residual = {};  // as the output
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  std::int64_t groups = 1;
  Activation activation = Activation::none;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(weight), DNNSWEEP_FIELD(bias), DNNSWEEP_FIELD(residual),
        DNNSWEEP_FIELD(stride), DNNSWEEP_FIELD(padding), DNNSWEEP_FIELD(groups), DNNSWEEP_FIELD(activation);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
};

/// activation(normalised * scale + shift + residual) of the inputs, concatenated along their channels.
/// Taking several inputs lets DenseNet avoid concatenated copies. Training normalises by the batch's
/// mean and biased variance; inference by mean 0 and variance 1.
struct BatchNorm {
  static constexpr std::string_view name = "batch_norm";
  std::vector<TensorId> inputs;  // each [N, C_i, H, W]
  TensorId scale{};              // [sum of C_i]
  TensorId shift{};
  std::optional<TensorId> residual = {};
  Activation activation = Activation::none;
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(inputs), DNNSWEEP_FIELD(scale), DNNSWEEP_FIELD(shift), DNNSWEEP_FIELD(residual),
        DNNSWEEP_FIELD(activation), DNNSWEEP_FIELD(epsilon);
  }
  Shape shape(const Tensors& tensors) const;
};

/// Normalises over the last axis.
struct LayerNorm {
  static constexpr std::string_view name = "layer_norm";
  TensorId input{};
  TensorId scale{};
  TensorId shift{};
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(scale), DNNSWEEP_FIELD(shift), DNNSWEEP_FIELD(epsilon);
  }
  Shape shape(const Tensors& tensors) const;
};

/// input / sqrt(mean(input^2) + epsilon) * scale, over the last axis.
struct RmsNorm {
  static constexpr std::string_view name = "rms_norm";
  TensorId input{};
  TensorId scale{};
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(scale), DNNSWEEP_FIELD(epsilon);
  }
  Shape shape(const Tensors& tensors) const;
};

/// An op on each element of one input.
struct Elementwise {
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  Shape shape(const Tensors& tensors) const { return tensors[input].shape; }
};

struct Relu : Elementwise {
  static constexpr std::string_view name = "relu";
};

/// The exact GELU, with erf.
struct Gelu : Elementwise {
  static constexpr std::string_view name = "gelu";
};

/// [..., 2F] -> [..., F]: gate * sigmoid(gate) * up, where gate is the first half of the last axis.
struct SwiGlu {
  static constexpr std::string_view name = "swiglu";
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  Shape shape(const Tensors& tensors) const;
};

/// [batch, length, E] -> [batch, 1, E]. It has no backward pass.
struct LastPosition {
  static constexpr std::string_view name = "last_position";
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  Shape shape(const Tensors& tensors) const;
  std::int64_t reads(const Tensors& tensors) const { return element_count(shape(tensors)); }
};

/// A max pool ignores the padding. An average pool has no padding and rounds down.
struct Pool {
  static constexpr std::string_view name = "pool";
  TensorId input{};
  Pooling kind = Pooling::max;
  std::int64_t window = 1;
  std::int64_t stride = 1;
  std::int64_t padding = 0;
  bool round_up = false;  // keep a last window that starts inside the image and ends outside it

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(kind), DNNSWEEP_FIELD(window), DNNSWEEP_FIELD(stride),
        DNNSWEEP_FIELD(padding), DNNSWEEP_FIELD(round_up);
  }
  Shape shape(const Tensors& tensors) const;
};

/// [N, C, H, W] -> [N, C]: the mean of each channel.
struct GlobalPool {
  static constexpr std::string_view name = "global_pool";
  TensorId input{};

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input); }
  Shape shape(const Tensors& tensors) const;
};

/// Concatenates images along their channels.
struct Concat {
  static constexpr std::string_view name = "concat";
  std::vector<TensorId> inputs;

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(inputs); }
  Shape shape(const Tensors& tensors) const;
};

/// Nearest 2x upsampling, cropped to size x size: out[y, x] = in[y / 2, x / 2].
struct Upsample {
  static constexpr std::string_view name = "upsample";
  TensorId input{};
  std::int64_t size = 0;  // twice the input's, or one less

  static void fields(auto& op, auto&& visit) { DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(size); }
  Shape shape(const Tensors& tensors) const;
};

/// [A, B] -> [A, B, E]: table[tokens[a, b]] + positions[first_position + b].
struct Embedding {
  static constexpr std::string_view name = "embedding";
  TensorId tokens{};
  TensorId table{};                        // [vocab, E]
  std::optional<TensorId> positions = {};  // [length, E]
  std::int64_t first_position = 0;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(tokens), DNNSWEEP_FIELD(table), DNNSWEEP_FIELD(positions), DNNSWEEP_FIELD(first_position);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t reads(const Tensors& tensors) const;
};

/// [length, batch, E] -> the same: stacked cells from a zero state. Each list has one tensor a layer. The
/// gates are i, f, g, o for an LSTM and r, z, n for a GRU.
struct Recurrent {
  static constexpr std::string_view name = "recurrent";
  TensorId input{};
  Cell cell = Cell::rnn;
  std::vector<TensorId> input_weights = {};  // [gates * E, E]
  std::vector<TensorId> state_weights = {};  // [gates * E, E]
  std::vector<TensorId> input_biases = {};   // [gates * E]
  std::vector<TensorId> state_biases = {};   // [gates * E]

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(cell), DNNSWEEP_FIELD(input_weights), DNNSWEEP_FIELD(state_weights),
        DNNSWEEP_FIELD(input_biases), DNNSWEEP_FIELD(state_biases);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
};

/// Multi-head attention with scores scaled by 1 / sqrt(E / heads), giving [batch, length, E].
/// Without `memory`, the input is Q, K and V concatenated: [batch, length, 3E].
/// With it, the input is Q and the memory is K and V: [batch, length, E] and [batch, memory length, 2E].
struct Attention {
  static constexpr std::string_view name = "attention";
  TensorId input{};
  std::optional<TensorId> memory = {};
  std::int64_t heads = 1;
  bool causal = false;  // only without `memory`

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(memory), DNNSWEEP_FIELD(heads), DNNSWEEP_FIELD(causal);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
};

/// [batch, 1, 3E] -> [batch, 1, E]: one token attends to a cache and to itself. The backend fills the cache
/// once from the K and V of `past`; every step writes the new K and V into its last position.
struct CachedAttention {
  static constexpr std::string_view name = "cached_attention";
  TensorId input{};
  std::optional<TensorId> past = {};  // [batch, length - 1, 3E], from the prefill; absent for length 1
  std::int64_t heads = 1;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(past), DNNSWEEP_FIELD(heads);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
  std::int64_t reads(const Tensors& tensors) const;
  /// The positions in the cache, the new one included.
  std::int64_t length(const Tensors& tensors) const { return past ? tensors[*past].shape[1] + 1 : 1; }
};

/// An op on [batch, length, (heads + 2 kv_heads) * D], which is the heads of Q, of K and of V in that order.
/// Query head h goes with key/value head h / (heads / kv_heads).
struct GroupedHeads {
  TensorId input{};
  std::int64_t heads = 1;
  std::int64_t kv_heads = 1;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(heads), DNNSWEEP_FIELD(kv_heads);
  }
  /// D. Throws ModelError if the input does not have these heads.
  std::int64_t head_size(const Tensors& tensors) const;
};

/// Rotary positions on every head of Q and K, after its RMS norm if there are scales. V passes through. At
/// position p, the pair (x[j], x[j + D / 2]) is rotated by the angle p * base^(-2j / D).
struct Rotary : GroupedHeads {
  static constexpr std::string_view name = "rotary";
  static constexpr double base = 10000;
  std::int64_t first_position = 0;
  std::optional<TensorId> query_scale = {};  // [D]; both scales or neither
  std::optional<TensorId> key_scale = {};
  double epsilon = 1e-5;

  static void fields(auto& op, auto&& visit) {
    GroupedHeads::fields(op, visit);
    DNNSWEEP_FIELD(first_position), DNNSWEEP_FIELD(query_scale), DNNSWEEP_FIELD(key_scale),
        DNNSWEEP_FIELD(epsilon);
  }
  Shape shape(const Tensors& tensors) const;
};

/// Causal attention with scores scaled by 1 / sqrt(D), giving [batch, length, heads * D].
struct GroupedAttention : GroupedHeads {
  static constexpr std::string_view name = "grouped_attention";
  bool writes_cache = false;  // every step also stores K and V in memory that outlives it

  static void fields(auto& op, auto&& visit) {
    GroupedHeads::fields(op, visit), DNNSWEEP_FIELD(writes_cache);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
  /// The values that it stores.
  std::int64_t cache_size(const Tensors& tensors) const;
};

/// The same for one token, which attends to a cache and to itself. The backend seeds the cache once, as
/// `keys` and `values` are seeded; every step writes the new K and V into its last position.
struct GroupedCachedAttention : GroupedHeads {
  static constexpr std::string_view name = "grouped_cached_attention";
  std::optional<TensorId> keys = {};  // [batch * kv_heads, length - 1, D]; both are absent for length 1
  std::optional<TensorId> values = {};

  static void fields(auto& op, auto&& visit) {
    GroupedHeads::fields(op, visit), DNNSWEEP_FIELD(keys), DNNSWEEP_FIELD(values);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
  /// The positions in the cache, the new one included.
  std::int64_t length(const Tensors& tensors) const { return keys ? tensors[*keys].shape.at(1) + 1 : 1; }
};

/// [batch, length, E] -> the same: residual + the sum of share * down(swiglu(gate_and_up(input))) over each
/// token's `active` experts, which choose_experts() gives. The shares are a softmax over their router logits.
/// Expert e owns the e-th of X equal runs of rows in both weights.
struct Experts {
  static constexpr std::string_view name = "experts";
  static constexpr std::int64_t max_count = 4096;
  TensorId input{};
  TensorId router{};                      // [X, E]; never quantised
  TensorId gate_and_up{};                 // [X * 2F, E]
  TensorId down{};                        // [X * E, F]
  std::optional<TensorId> residual = {};  // as the output
  std::int64_t active = 1;
  std::int64_t layer = 0;  // selects the random stream of the choice

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(router), DNNSWEEP_FIELD(gate_and_up), DNNSWEEP_FIELD(down),
        DNNSWEEP_FIELD(residual), DNNSWEEP_FIELD(active), DNNSWEEP_FIELD(layer);
  }
  Shape shape(const Tensors& tensors) const;
  std::int64_t multiply_adds(const Tensors& tensors) const;
  /// X and F.
  std::int64_t count(const Tensors& tensors) const { return tensors[router].shape[0]; }
  std::int64_t width(const Tensors& tensors) const { return tensors[down].shape.back(); }
};

/// An op that gives one fp32 value: `weight` times a sum over its input. A graph's loss is the sum of these.
struct Loss {
  TensorId input{};
  TensorId target{};
  double weight = 1;

  static void fields(auto& op, auto&& visit) {
    DNNSWEEP_FIELD(input), DNNSWEEP_FIELD(target), DNNSWEEP_FIELD(weight);
  }
};

/// Softmax cross-entropy of logits [..., classes] with labels [...].
struct SoftmaxLoss : Loss {
  static constexpr std::string_view name = "softmax_loss";
  Shape shape(const Tensors& tensors) const;
};

/// Sigmoid focal loss, with alpha 0.25 and gamma 2, of logits [N, anchors * classes, H, W] with labels
/// [N, H, W, anchors]. Channel a * classes + c is positive where anchor a has label c; a label of `classes`
/// or more is background.
struct FocalLoss : Loss {
  static constexpr std::string_view name = "focal_loss";
  static constexpr float alpha = 0.25F;
  Shape shape(const Tensors& tensors) const;
};

/// With d = input - target: d^2 / 2 where |d| <= delta, else delta * (|d| - delta / 2).
struct HuberLoss : Loss {
  static constexpr std::string_view name = "huber_loss";
  static constexpr float delta = 0.1F;
  Shape shape(const Tensors& tensors) const;
};

#undef DNNSWEEP_FIELD

using Op =
    std::variant<Dense, Conv, BatchNorm, LayerNorm, Relu, Gelu, Pool, GlobalPool, Concat, Upsample, Embedding,
                 Recurrent, Attention, CachedAttention, SoftmaxLoss, FocalLoss, HuberLoss, RmsNorm, SwiGlu,
                 LastPosition, Rotary, GroupedAttention, GroupedCachedAttention, Experts>;

std::string_view op_name(const Op& op);
/// The tensors that an op reads, in the order of its fields.
std::vector<TensorId> operands(const Op& op);
/// The op as a loss, or null.
const Loss* as_loss(const Op& op);
Loss* as_loss(Op& op);

}  // namespace dnnsweep
