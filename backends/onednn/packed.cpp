#include "backends/onednn/packed.hpp"

#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {
namespace {

constexpr std::int64_t least_large_weight = 1 << 18;

std::vector<std::int64_t> offsets_along(const Layout& layout, int axis) {
  const Shape blocks = layout.get_inner_blks();  // the innermost is last
  const Shape block_axes = layout.get_inner_idxs();
  const std::int64_t outer_stride = layout.get_strides()[axis];
  std::vector<std::int64_t> offsets(layout.get_dims()[axis]);
  for (std::int64_t index = 0; index < std::ssize(offsets); ++index) {
    std::int64_t rest = index;
    std::int64_t stride = 1;
    for (std::int64_t block = std::ssize(blocks) - 1; block >= 0; --block) {
      if (block_axes[block] == axis) {
        offsets[index] += rest % blocks[block] * stride;
        rest /= blocks[block];
      }
      stride *= blocks[block];
    }
    offsets[index] += rest * outer_stride;
  }
  return offsets;
}

}  // namespace

bool streams_unpacked(std::int64_t rows, const Shape& weight, Type type) {
  return rows == 1 && element_count(weight) >= least_large_weight && type == Type::f32 &&
         widest_vectors() == Vectors::avx2;
}

// For a single row the matmul primitive would leave the weight unpacked, which streams from memory 10%
// slower, so the query uses at least 4 rows. With AVX2 it prefers fp32 panels of 64 outputs. Unless a matmul
// is tiny, it is a quarter faster on panels of 16.
Layout packed(std::int64_t rows, const Shape& weight, Type type) {
  if (streams_unpacked(rows, weight, type)) return row_major(weight);
  rows = std::max<std::int64_t>(rows, 4);
  const auto describe = [&](Tag tag) {
    return dnnl::matmul::primitive_desc(engine(), matrix(rows, weight[1], type),
                                        Layout({weight[1], weight[0]}, type, tag),
                                        matrix(rows, weight[0], type), attributes(), tag != Tag::any);
  };
  const bool tiny = rows < 32 && element_count(weight) < least_large_weight;
  if (!tiny && type == Type::f32 && widest_vectors() == Vectors::avx2) {
    const auto narrow = describe(Tag::BA16a16b);
    if (narrow && std::string_view(narrow.impl_info_str()).starts_with("brg"))
      return transposed(narrow.weights_desc());
  }
  return transposed(describe(Tag::any).weights_desc());
}

Offsets::Offsets(const Layout& layout)
    : rows_(offsets_along(layout, 0)),
      columns_(offsets_along(layout, 1)),
      contiguous_(columns_.back() == std::ssize(columns_) - 1) {}

}  // namespace dnnsweep::onednn
