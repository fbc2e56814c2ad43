// What the image models share.
#pragma once

#include <array>

#include "models/family.hpp"

namespace dnnsweep {

/// An ImageNet classifier that is built as published, but for its image size and classes.
Family published_classifier(std::string_view name, std::string_view summary,
                            void (*build)(Builder&, const Case&));

TensorId images(Builder& b, const Case& spec);

/// A 7 x 7 conv, batch norm, ReLU and a max pool, which together quarter the image's side.
TensorId stem(Builder& b, TensorId x, std::int64_t filters);

/// The stem and four groups of residual blocks. Returns each group's output.
std::array<TensorId, 4> residual_trunk(Builder& b, TensorId x, Block block,
                                       std::array<std::int64_t, 4> blocks, std::int64_t filters);
std::array<TensorId, 4> resnet50_trunk(Builder& b, TensorId x);

/// A global average pool, a dense layer and the loss.
void classify(Builder& b, TensorId x, const Case& spec);

}  // namespace dnnsweep
