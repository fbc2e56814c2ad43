// Only parameters' gradients can be read, so each op has a dense or a conv before it whose weight gradient
// shows the op's data gradient. Entries named *_large are split over threads and blocks.
#include "suite/verify/op_table.hpp"

#include <utility>

namespace dnnsweep::verify {
namespace {

constexpr auto relu = Activation::relu;
constexpr auto relu6 = Activation::relu6;

struct Entries : std::vector<Entry> {
  using Build = decltype(Entry::build);

  void add(std::string name, Build build) { push_back({std::move(name), std::move(build)}); }
  void add(std::string name, Mode only, Build build) {
    push_back({std::move(name), std::move(build), {only}});
  }
};

/// An input in [-scale, scale].
TensorId input(Builder& b, Shape shape, double scale) {
  return b.seeded("input", Role::input, std::move(shape), {.scale = scale});
}

/// An activation of this shape.
TensorId rows(Builder& b, Shape shape, double scale = 1) {
  const std::int64_t width = std::exchange(shape.back(), 7);
  return b.dense(input(b, std::move(shape), scale), b.weights({width, 7}, false));
}

TensorId image(Builder& b, const Shape& shape, double scale = 1) {
  return b.conv(input(b, {shape[0], 3, shape[2], shape[3]}, scale), {3, 1, shape[1]});
}

void classify(Builder& b, TensorId x) { b.softmax_loss(b.dense(x, 11)); }

/// A loss that tells every position of an image from every other.
void regress(Builder& b, TensorId x) {
  const Shape shape = b.shape(x);
  const Fill fill{.stream = 1, .scale = 0.5, .first = static_cast<int>(x)};
  const TensorId target = b.seeded("target", Role::input, shape, fill);
  b.add(HuberLoss{{x, target, 10 / static_cast<double>(element_count(shape))}});
}

void add_dense(Entries& table) {
  table.add("dense", [](Builder& b) {
    b.softmax_loss(b.dense(b.dense(b.dense(b.input({9, 5}), 40, then_relu), 17), 5));
  });
  table.add("dense_one_row_two_classes", [](Builder& b) { b.softmax_loss(b.dense(rows(b, {1, 17}), 2)); });
  table.add("dense_large",
            [](Builder& b) { b.softmax_loss(b.dense(b.dense(b.input({130, 200}), 264, then_relu), 72)); });
  table.add("dense_residuals", [](Builder& b) {
    const TensorId x = rows(b, {3, 5, 17});
    const TensorId y = b.dense(x, 17, {.residual = x});
    classify(b, b.dense(b.dense(y, 40), b.weights({17, 40}, false), {x, relu}));
  });
  table.add("dense_relu6", [](Builder& b) {
    const Weights large{b.parameter("weight", {40, 17}, 3), b.parameter("bias", {40}, 1)};
    const TensorId capped = b.dense(rows(b, {9, 17}), large, {.activation = relu6});
    b.softmax_loss(b.dense(capped, Weights{b.parameter("weight", {5, 40}, 0.05), {}}));
  });
  table.add("dense_shared", [](Builder& b) {
    const Weights shared = b.weights({16, 16}, true);
    classify(b, b.dense(b.dense(rows(b, {8, 16}, 0.5), shared), shared));
  });
  table.add("relu_and_gelu", [](Builder& b) {
    const TensorId x = rows(b, {5, 17}, 2);
    classify(b, b.dense(b.add(Relu{{x}}), 17, {.residual = b.add(Gelu{{x}})}));
  });
  table.add("softmax_wide", [](Builder& b) { b.softmax_loss(rows(b, {3, 13, 1501})); });
  // A GPU's thread group holds the first 57,344 logits of a row in registers.
  table.add("softmax_of_long_rows_large", [](Builder& b) { b.softmax_loss(rows(b, {2, 57'400})); });
  table.add("softmax_of_logits_that_overflow_exp", [](Builder& b) {
    b.softmax_loss(b.dense(b.input({4, 7}), Weights{b.parameter("weight", {5, 7}, 300), {}}));
  });
}

void add_conv(Entries& table) {
  table.add("conv", [](Builder& b) {
    const TensorId x = b.conv(image(b, {3, 5, 7, 10}), {.kernel = 3, .channels = 17, .bias = true});
    regress(b, b.conv(x, {1, 1, 40}));
  });
  table.add("conv_strides", [](Builder& b) {
    const TensorId stem = b.conv(b.input({2, 3, 21, 20}), {7, 2, 16});
    regress(b, b.conv(b.conv(stem, {3, 2, 17}), {1, 2, 5}));
  });
  table.add("conv_strided_pointwise_on_few_channels", Mode::train, [](Builder& b) {
    const TensorId x = b.conv(image(b, {3, 4, 48, 40}), {1, 2, 12});
    regress(b, b.conv(x, {1, 2, 5}));
  });
  table.add("conv_unpadded_to_one_pixel", [](Builder& b) {
    const ConvShape stem{.kernel = 7, .stride = 2, .channels = 17, .bias = true, .padded = false};
    const TensorId x =
        b.conv(b.conv(b.input({1, 3, 12, 12}), stem), {.kernel = 3, .channels = 5, .padded = false});
    regress(b, b.conv(x, {3, 2, 40}));
  });
  table.add("conv_epilogues", [](Builder& b) {
    const TensorId x = image(b, {2, 17, 6, 6});
    const TensorId y = b.conv(x, {.kernel = 3, .channels = 8, .bias = true}, then_relu);
    const TensorId z = b.conv(y, {.channels = 17, .bias = true}, {.residual = x});
    regress(b, b.conv(z, {3, 1, 17}, {x, relu}));
  });
  table.add("conv_relu6", [](Builder& b) {
    const Weights large{b.parameter("weight", {17, 5, 3, 3}, 2), {}};
    regress(b, b.conv(image(b, {2, 5, 6, 6}), large, {3}, {.activation = relu6}));
  });
  table.add("conv_depthwise", [](Builder& b) {
    const TensorId x = b.conv(image(b, {2, 17, 9, 8}), {3, 1, 17, 17});
    regress(b, b.conv(b.conv(x, {1, 1, 32}), {3, 2, 32, 32}));
  });
  table.add("conv_grouped", [](Builder& b) { regress(b, b.conv(image(b, {2, 16, 5, 5}), {3, 1, 32, 2})); });
  table.add("conv_shared_by_two_losses", [](Builder& b) {
    const TensorId fine = image(b, {2, 16, 7, 7});
    const Weights head = b.weights({5, 16, 3, 3}, true);
    for (const TensorId level : {fine, b.conv(fine, {3, 2, 16})}) regress(b, b.conv(level, head, {3}));
  });
  table.add("conv_large", [](Builder& b) { regress(b, b.conv(image(b, {5, 32, 15, 15}), {3, 2, 40})); });
}

void add_norms(Entries& table) {
  table.add("batch_norm", [](Builder& b) { regress(b, b.batch_norm(image(b, {3, 17, 5, 4}))); });
  table.add("batch_norm_of_one_image", [](Builder& b) { regress(b, b.batch_norm(image(b, {1, 5, 3, 3}))); });
  table.add("batch_norm_residuals", [](Builder& b) {
    const TensorId x = b.batch_norm(image(b, {2, 40, 5, 5}), then_relu);
    const TensorId body = b.conv(x, {3, 2, 17});
    const TensorId y = b.batch_norm(body, {b.batch_norm(b.conv(x, {1, 2, 17})), relu});
    regress(b, b.batch_norm(b.conv(y, {3, 1, 17}), {.residual = y}));
  });
  table.add("batch_norm_relu6", [](Builder& b) {
    TensorId x = image(b, {2, 17, 6, 6});
    x = b.batch_norm({x}, b.norm_weights(17, 5), {.activation = relu6});
    regress(b, b.batch_norm(b.conv(x, {3, 2, 17, 17}), {.activation = relu6}));
  });
  table.add("batch_norm_of_several", [](Builder& b) {
    std::vector<TensorId> features{image(b, {2, 16, 5, 5})};
    std::int64_t channels = 16;
    for (const std::int64_t growth : {8, 5, 17}) {
      const TensorId x = b.batch_norm(features, b.norm_weights(channels), then_relu);
      features.push_back(b.conv(x, {3, 1, growth}));
      channels += growth;
    }
    regress(b, b.batch_norm(features, b.norm_weights(channels)));
  });
  // Every width divides by 8. The norms share their weights, and the last has a residual.
  table.add("batch_norm_of_several_with_a_repeated_input", [](Builder& b) {
    const TensorId x = image(b, {2, 8, 3, 5});
    const TensorId y = b.conv(x, {3, 1, 16});
    const Weights shared = b.norm_weights(32, 5);
    const TensorId capped = b.batch_norm({x, y, x}, shared, {.activation = relu6});
    const TensorId z = b.batch_norm({b.conv(capped, {1, 1, 16}), y}, shared);
    regress(b, b.conv(b.batch_norm({y, x, x}, b.norm_weights(32), {z, relu}), {1, 1, 5}));
  });
  // With more than 8,192 pixels, the GPU backend's norm takes several blocks, and its bias three launches.
  table.add("batch_norm_of_several_and_a_bias_large", Mode::train, [](Builder& b) {
    const TensorId x = b.conv(b.input({3, 2, 53, 52}), {1, 1, 2});
    const TensorId y = b.batch_norm({x, x}, b.norm_weights(4));
    regress(b, b.conv(y, {.channels = 1, .bias = true}));
  });
  table.add("batch_norm_large",
            [](Builder& b) { regress(b, b.batch_norm(image(b, {5, 40, 15, 15}), then_relu)); });
  // A variance near the usual epsilon shows it in training; only a large epsilon shows in inference.
  table.add("batch_norm_epsilon", [](Builder& b) {
    TensorId x = b.batch_norm(image(b, {2, 5, 4, 4}, 0.004));
    for (const bool after_conv : {true, false}) {
      if (after_conv) x = b.conv(x, {3, 1, 5});
      const Weights norm = b.norm_weights(5);
      x = b.add(BatchNorm{.inputs = {x}, .scale = norm.weight, .shift = *norm.bias, .epsilon = 0.5});
    }
    regress(b, x);
  });
  table.add("layer_norm", [](Builder& b) {
    const TensorId x = rows(b, {3, 5, 17});
    classify(b, b.layer_norm(b.dense(b.layer_norm(x), 17, {.residual = x})));
  });
  table.add("layer_norm_epsilon", [](Builder& b) {
    const Weights norm = b.norm_weights(40);
    const TensorId x = b.layer_norm(rows(b, {1, 1, 40}, 0.004));
    classify(b, b.add(LayerNorm{x, norm.weight, *norm.bias, 0.5}));
  });
  table.add("layer_norm_and_gelu_large",
            [](Builder& b) { classify(b, b.add(Gelu{{b.layer_norm(rows(b, {4, 33, 300}))}})); });
}

void add_resampling(Entries& table) {
  const auto pool = [&](const char* name, const Shape& shape, Pool op) {
    table.add(name, [=](Builder& b) mutable {
      op.input = image(b, shape);
      regress(b, b.add(op));
    });
  };
  pool("max_pool_padded", {2, 17, 8, 7}, {.window = 3, .stride = 2, .padding = 1});
  pool("max_pool_rounding_up", {1, 5, 8, 9}, {.window = 3, .stride = 2, .round_up = true});
  pool("max_pool_large", {4, 40, 15, 15}, {.window = 3, .stride = 2, .padding = 1});
  pool("max_pool_of_a_wide_window", {2, 9, 19, 18}, {.window = 17, .stride = 2});
  table.add("max_pools_with_overlaps_and_with_gaps", [](Builder& b) {
    const TensorId x = image(b, {2, 8, 7, 9});
    regress(b, b.add(Pool{.input = x, .window = 5, .stride = 1, .padding = 2}));
    regress(b, b.add(Pool{.input = x, .window = 2, .stride = 3}));
  });
  pool("average_pool", {2, 17, 7, 6}, {.kind = Pooling::average, .window = 2, .stride = 2});
  table.add("stem", [](Builder& b) {
    const TensorId x = b.batch_norm(b.conv(b.input({2, 3, 18, 18}), {7, 2, 16}), then_relu);
    regress(b, b.add(Pool{.input = x, .window = 3, .stride = 2, .padding = 1}));
  });
  table.add("global_pool", [](Builder& b) { classify(b, b.add(GlobalPool{image(b, {3, 17, 3, 2})})); });
  table.add("global_pool_as_logits", [](Builder& b) {
    b.softmax_loss(b.add(GlobalPool{b.conv(image(b, {6, 5, 13, 13}), {1, 1, 40}, then_relu)}));
  });
  table.add("concat", [](Builder& b) {
    const TensorId x = image(b, {2, 5, 6, 5});
    const TensorId joined = b.add(Concat{{b.conv(x, {1, 1, 17}, then_relu), x, b.conv(x, {3, 1, 40})}});
    regress(b, b.conv(b.add(Relu{{joined}}), {1, 1, 8}));
  });
  table.add("upsample", [](Builder& b) {
    const TensorId fine = image(b, {2, 5, 10, 10});
    const TensorId middle = b.conv(fine, {3, 2, 17});
    const TensorId coarse = b.conv(middle, {3, 2, 17});
    const TensorId merged = b.conv(middle, {1, 1, 17}, {.residual = b.add(Upsample{coarse, 5})});
    regress(b, b.add(Upsample{merged, 10}));
  });
  const auto focal = [&](const char* name, const Shape& logits, std::int64_t anchors) {
    table.add(name, [=](Builder& b) {
      const std::int64_t classes = logits[1] / anchors;
      const TensorId labels = b.labels({logits[0], logits[2], logits[3], anchors}, 2 * classes);
      const double weight = 4 / static_cast<double>(element_count(logits));
      b.add(FocalLoss{{image(b, logits, 3), labels, weight}});
    });
  };
  focal("focal_loss", {2, 15, 3, 4}, 3);
  focal("focal_loss_large", {3, 102, 11, 11}, 6);
  // No size is a multiple of 16, so each loss starts at another number of the checksum.
  table.add("losses_of_three_kinds_large", [](Builder& b) {
    const TensorId x = image(b, {3, 5, 7, 6});
    b.add(FocalLoss{{b.conv(x, {1, 1, 15}), b.labels({3, 7, 6, 3}, 10), 0.002}});
    regress(b, b.conv(x, {1, 1, 263}));
    classify(b, b.add(GlobalPool{x}));
  });
  table.back().seed = 7;
}

void add_recurrent(Entries& table) {
  table.add("embedding_of_repeated_tokens",
            [](Builder& b) { classify(b, b.add(Embedding{b.tokens({40, 25}, 3), b.table(3, 40)})); });
  table.add("embedding_tied_with_positions", [](Builder& b) {
    const Weights tied = b.weights({40, 17}, false);
    const TensorId x = b.add(Embedding{b.tokens({3, 5}, 40), tied.weight, b.table(9, 17), 2});
    b.softmax_loss(b.dense(x, tied));
  });
  for (const Cell cell : {Cell::rnn, Cell::lstm, Cell::gru}) {
    const auto stack = [&](const char* suffix, const Shape& shape, std::int64_t layers) {
      table.add(std::string(name_of(cell)) + suffix, [=](Builder& b) {
        const Embedding lookup{b.tokens({shape[0], shape[1]}, 13), b.table(13, shape[2])};
        classify(b, b.recurrent(b.add(lookup), cell, layers));
      });
    };
    stack("", {5, 3, 17}, 2);
    stack("_of_one_token", {1, 1, 5}, 1);
    stack("_large", {3, 18, 40}, 3);
  }
}

/// One layer of a decoder at its last position, as the `transformer` family builds it.
void decode(Builder& b, std::int64_t batch, std::int64_t length, std::int64_t width, std::int64_t heads) {
  const TensorId table = b.table(13, width);
  const TensorId positions = b.table(length, width);
  const Weights qkv = b.weights({3 * width, width}, true);
  const auto embed = [&](std::int64_t first, std::int64_t count) {
    const Fill columns{.classes = 13, .first = first, .row_gap = length - count};
    return b.add(
        Embedding{b.seeded("tokens", Role::indices, {batch, count}, columns), table, positions, first});
  };
  std::optional<TensorId> past;
  if (length > 1) {
    b.set_prefill(true);
    const TensorId attended = b.add(Attention{b.dense(embed(0, length - 1), qkv), {}, heads, true});
    past = b.dense(attended, qkv);
    b.set_prefill(false);
  }
  classify(b, b.add(CachedAttention{b.dense(embed(length - 1, 1), qkv), past, heads}));
}

void add_attention(Entries& table) {
  const auto self = [&](const char* name, const Shape& out, std::int64_t heads, bool causal) {
    table.add(name, [=](Builder& b) {
      classify(b, b.add(Attention{rows(b, {out[0], out[1], 3 * out[2]}), {}, heads, causal}));
    });
  };
  self("attention", {2, 5, 34}, 2, false);
  self("attention_causal", {3, 7, 15}, 3, true);
  self("attention_of_one_token", {1, 1, 16}, 1, true);
  self("attention_large", {2, 70, 64}, 2, true);
  table.add("attention_to_a_memory", [](Builder& b) {
    const TensorId memory = rows(b, {2, 9, 32});
    const TensorId x = b.add(Attention{rows(b, {2, 5, 16}), memory, 2});
    classify(b, b.add(Attention{b.dense(x, 16), memory, 1}));
  });
  table.add("cached_attention", Mode::decode, [](Builder& b) { decode(b, 3, 6, 15, 3); });
  table.add("cached_attention_without_a_past", Mode::decode, [](Builder& b) { decode(b, 1, 1, 17, 1); });
  table.add("cached_attention_large", Mode::decode, [](Builder& b) { decode(b, 4, 140, 64, 2); });
}

struct HeadShape {
  std::int64_t batch, length, heads, kv_heads, size;
};

GroupedHeads grouped(Builder& b, const HeadShape& at, std::int64_t positions, double scale = 1) {
  return {rows(b, {at.batch, positions, (at.heads + 2 * at.kv_heads) * at.size}, scale), at.heads,
          at.kv_heads};
}

void add_llama(Entries& table) {
  table.add("rms_norm", [](Builder& b) {
    const TensorId x = rows(b, {3, 4, 17});
    const TensorId y = b.dense(b.add(RmsNorm{x, b.norm_scale(17)}), 17, {.residual = x});
    classify(b, b.add(RmsNorm{b.dense(y, 264), b.norm_scale(264)}));
  });
  // A GPU's thread group holds 4,096 columns in the backward pass, and takes several of these rows.
  table.add("norms_of_long_rows_large", [](Builder& b) {
    const TensorId x = b.layer_norm(rows(b, {11, 4200}));
    classify(b, b.add(RmsNorm{x, b.norm_scale(4200)}));
  });
  table.add("rms_norm_epsilon",
            [](Builder& b) { classify(b, b.add(RmsNorm{rows(b, {5, 8}), b.norm_scale(8), 0.5})); });
  table.add("swiglu", [](Builder& b) {
    classify(b, b.add(SwiGlu{b.dense(b.add(SwiGlu{rows(b, {2, 5, 34}, 3)}), 80)}));
  });
  const auto experts = [](Builder& b, const Shape& shape, std::int64_t count, std::int64_t active,
                          std::int64_t width, bool residual) {
    const TensorId x = rows(b, shape);
    const std::int64_t e = shape.back();
    classify(b, b.add(Experts{x, b.weights({count, e}, false).weight,
                              b.weights({count * 2 * width, e}, false).weight,
                              b.weights({count * e, width}, false).weight,
                              residual ? std::optional(x) : std::nullopt, active, count % 3}));
  };
  table.add("experts", [=](Builder& b) { experts(b, {3, 7, 18}, 5, 2, 11, false); });
  table.add("experts_with_residual", [=](Builder& b) { experts(b, {2, 19, 32}, 4, 4, 48, true); });
  table.add("experts_without_tokens", [=](Builder& b) { experts(b, {2, 1, 16}, 12, 3, 16, true); });
  table.add("experts_one_active", [=](Builder& b) { experts(b, {1, 9, 8}, 3, 1, 5, false); });
  table.add("rotary", [](Builder& b) { classify(b, b.add(Rotary{grouped(b, {2, 9, 4, 2, 6}, 9)})); });
  table.add("rotary_with_norms_at_late_positions", [](Builder& b) {
    classify(
        b, b.add(Rotary{grouped(b, {2, 5, 3, 1, 16}, 5), 60, b.norm_scale(16), b.norm_scale(16, 0.5), 0.1}));
  });
  const auto attention = [&](const std::string& suffix, const HeadShape& at) {
    table.add("grouped_attention" + suffix,
              [=](Builder& b) { classify(b, b.add(GroupedAttention{grouped(b, at, at.length)})); });
    table.add("grouped_attention_in_prefill" + suffix, Mode::prefill, [=](Builder& b) {
      classify(b, b.add(LastPosition{b.add(GroupedAttention{grouped(b, at, at.length), true})}));
    });
    table.add("grouped_cached_attention" + suffix, Mode::decode, [=](Builder& b) {
      GroupedCachedAttention op{grouped(b, at, 1)};
      for (auto* part : {&op.keys, &op.values}) {
        if (at.length > 1) *part = b.cache({at.batch * at.kv_heads, at.length - 1, at.size});
      }
      classify(b, b.add(op));
    });
  };
  attention("", {3, 7, 6, 2, 5});
  attention("_of_one_token", {1, 1, 2, 2, 8});
  attention("_large", {2, 70, 4, 1, 16});
}

}  // namespace

Graph Entry::graph(Mode mode, Precision precision) const {
  Builder builder({mode, precision, Optimizer::sgd, 0.05, seed});
  build(builder);
  return builder.finish();
}

std::vector<Entry> op_table() {
  Entries table;
  for (const auto add :
       {add_dense, add_conv, add_norms, add_resampling, add_recurrent, add_attention, add_llama})
    add(table);
  return table;
}

std::vector<Entry> tiling_table() {
  Entries table;
  const auto residuals = [](Builder& b, TensorId x) {  // the first is added apart, and the second in place
    const TensorId y = b.conv(x, {.kernel = 3, .channels = 20, .bias = true}, {.residual = x});
    return b.conv(x, {3, 1, 20}, {.residual = y});
  };
  table.add("conv_by_images", [=](Builder& b) { regress(b, residuals(b, image(b, {24, 20, 18, 18}))); });
  table.add("conv_by_rows",
            [=](Builder& b) { regress(b, b.conv(residuals(b, image(b, {2, 20, 71, 70})), {3, 2, 64})); });
  table.add("conv_unpadded_by_rows", [](Builder& b) {
    regress(b, b.conv(image(b, {1, 9, 101, 90}), {.kernel = 5, .channels = 17, .padded = false}));
  });
  table.add("conv_by_channels", Mode::train, [](Builder& b) {
    const Weights shared = b.weights({192, 96, 3, 3}, true);
    const TensorId fine = image(b, {2, 96, 9, 9});
    for (const TensorId level : {fine, b.add(Pool{fine, Pooling::average, 3, 3})})
      regress(b, b.conv(level, shared, {3}));
  });
  table.add("conv_strided_by_blocks_of_channels", Mode::train,
            [](Builder& b) { regress(b, b.conv(image(b, {2, 128, 11, 12}), {3, 2, 384})); });
  table.add("dense_by_rows_and_terms", Mode::train, [](Builder& b) {
    const TensorId x = rows(b, {2401, 105});
    regress(b, b.dense(x, 105, {.residual = b.dense(x, 105, {.residual = x})}));
  });
  table.add("dense_by_rows", Mode::train, [](Builder& b) { regress(b, b.dense(rows(b, {601, 590}), 263)); });
  table.add("dense_by_columns", Mode::train,
            [](Builder& b) { classify(b, b.dense(b.dense(rows(b, {193, 170}, 3), 801, then_relu), 259)); });
  return table;
}

}  // namespace dnnsweep::verify
