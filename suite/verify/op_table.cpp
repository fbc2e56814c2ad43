#include "suite/verify/op_table.hpp"

#include <utility>

#include "suite/verify/entries.hpp"
#include "suite/verify/entry_files.hpp"  // generated

namespace dnnsweep::verify {
namespace {

/// An input in [-scale, scale].
TensorId input(Builder& b, Shape shape, double scale) {
  return b.seeded("input", Role::input, std::move(shape), {.scale = scale});
}

}  // namespace

void Entries::add(std::string name, Build build) { push_back({std::move(name), std::move(build)}); }

void Entries::add(std::string name, Mode only, Build build) {
  push_back({std::move(name), std::move(build), {only}});
}

TensorId rows(Builder& b, Shape shape, double scale) {
  const std::int64_t width = std::exchange(shape.back(), 7);
  return b.dense(input(b, std::move(shape), scale), b.weights({width, 7}, false));
}

TensorId image(Builder& b, const Shape& shape, double scale) {
  return b.conv(input(b, {shape[0], 3, shape[2], shape[3]}, scale), {3, 1, shape[1]});
}

void classify(Builder& b, TensorId x) { b.softmax_loss(b.dense(x, 11)); }

void regress(Builder& b, TensorId x) {
  const Shape shape = b.shape(x);
  const Fill fill{.stream = 1, .scale = 0.5, .first = static_cast<int>(x)};
  const TensorId target = b.seeded("target", Role::input, shape, fill);
  b.add(HuberLoss{{x, target, 10 / static_cast<double>(element_count(shape))}});
}

Graph Entry::graph(Mode mode, Precision precision) const {
  Builder builder({mode, precision, Optimizer::sgd, 0.05, seed});
  build(builder);
  return builder.finish();
}

std::vector<Entry> op_table() {
  Entries table;
  for (const auto add : entry_files) add(table);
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
