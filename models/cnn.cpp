#include "models/vision.hpp"

namespace dnnsweep {
namespace {

void build(Builder& b, const Case& spec) {
  const std::int64_t blocks = spec[Key::blocks];
  const auto groups = residual_trunk(b, images(b, spec), spec.choice<Block>(Key::block),
                                     {blocks, blocks, blocks, blocks}, spec[Key::filters]);
  classify(b, groups.back(), spec);
}

}  // namespace

Family cnn_family() {
  return {"cnn",
          "a residual network of four groups",
          {{Key::block, "the type of block"},
           {Key::blocks, "blocks in each group"},
           {Key::filters, "filters in the first group"},
           {Key::image, "the side of an image"},
           {Key::output, "classes"}},
          build};
}

}  // namespace dnnsweep
