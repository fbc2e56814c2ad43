// The losses.
#pragma once

#include "models/graph/op_rules.hpp"

namespace dnnsweep {

/// An op that gives one fp32 value: `weight` times a sum over its input. A graph's loss is the sum of these.
struct Loss {
  TensorId input{};
  TensorId target{};
  double weight = 1;

  static void fields(auto& op, auto&& visit, Role target_role) {
    DNNSWEEP_FIELD(input);
    DNNSWEEP_FIELD(target, target_role);
    DNNSWEEP_FIELD(weight);
  }
};

/// Softmax cross-entropy of logits [..., classes] with labels [...].
struct SoftmaxLoss : Loss {
  static constexpr std::string_view name = "softmax_loss";

  static void fields(auto& op, auto&& visit) { Loss::fields(op, visit, Role::indices); }
  OpTraits traits() const { return {.batch_axis = any_axis, .takes_images = false}; }
  Shape shape(const Tensors& tensors) const {
    const Shape& logits = tensors[input].shape;
    expect_shape(tensors[target], Shape(logits.begin(), logits.end() - 1));
    return {1};
  }
  void check(const auto& graph) const {
    const std::int64_t classes = graph[target].fill.classes, logits = graph[input].shape.back();
    expect(classes <= logits, "{} has {} classes, and {} only {}",
           {graph[target], classes, graph[input], logits});
  }
};

/// Sigmoid focal loss, with alpha 0.25 and gamma 2, of logits [N, anchors * classes, H, W] with labels
/// [N, H, W, anchors]. Channel a * classes + c is positive where anchor a has label c; a label of `classes`
/// or more is background.
struct FocalLoss : Loss {
  static constexpr std::string_view name = "focal_loss";
  static constexpr float alpha = 0.25F;

  static void fields(auto& op, auto&& visit) { Loss::fields(op, visit, Role::indices); }
  Shape shape(const Tensors& tensors) const {
    const Shape& logits = shape_of_rank(tensors[input], 4);
    expect_shape(tensors[target], {logits[0], logits[2], logits[3], tensors[target].shape.back()});
    return {1};
  }
  void check(const auto& graph) const {
    const std::int64_t anchors = graph[target].shape.back();
    expect(graph[input].shape[1] % anchors == 0, "the {} anchors must divide the channels", {anchors});
  }
};

/// With d = input - target: d^2 / 2 where |d| <= delta, else delta * (|d| - delta / 2).
struct HuberLoss : Loss {
  static constexpr std::string_view name = "huber_loss";
  static constexpr float delta = 0.1F;

  static void fields(auto& op, auto&& visit) { Loss::fields(op, visit, Role::input); }
  OpTraits traits() const { return {.batch_axis = any_axis}; }
  Shape shape(const Tensors& tensors) const {
    expect_shape(tensors[target], tensors[input].shape);
    return {1};
  }
};

}  // namespace dnnsweep
