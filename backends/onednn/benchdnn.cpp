#include "backends/onednn/benchdnn.hpp"

#include <dnnl_debug.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <omp.h>

#include <algorithm>
#include <mutex>
#include <set>

#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {
namespace {

using Description = dnnl::primitive_desc_base;
using dnnl::algorithm;
using dnnl::prop_kind;

std::mutex mutex;
std::set<std::string> lines;

void record(const std::string& options) {
  const std::string line =
      fmt::format("OMP_NUM_THREADS={} benchdnn {}", omp_in_parallel() ? 1 : thread_count(), options);
  const std::scoped_lock lock(mutex);
  lines.insert(line);
}

std::string start_of(std::string_view driver) {
  return fmt::format("--{} --mode=P --allow-enum-tags-only=0 --attr-scratchpad=user", driver);
}

const char* type_name(const Layout& layout) {
  return dnnl_dt2str(dnnl::memory::convert_to_c(layout.get_data_type()));
}
const char* name_of(algorithm kind) { return dnnl_alg_kind2str(dnnl::convert_to_c(kind)); }
std::string crossed(const Shape& sizes) { return fmt::to_string(fmt::join(sizes, "x")); }

/// Such as "acdb" or "ABcd8b8a": the axes from the outermost, in capitals if they are blocked, then the
/// blocks.
std::string tag_of(const Layout& layout) {
  if (layout.get_format_kind() != dnnl::memory::format_kind::blocked) return "any";
  const Shape strides = layout.get_strides(), blocks = layout.get_inner_blks(),
              blocked = layout.get_inner_idxs();
  Shape outer = layout.get_padded_dims();
  for (std::size_t i = 0; i < blocks.size(); ++i) outer[blocked[i]] /= blocks[i];
  std::string tag = std::string("abcdef").substr(0, strides.size());
  std::ranges::stable_sort(tag, std::greater(),
                           [&](char axis) { return std::pair(strides[axis - 'a'], outer[axis - 'a']); });
  for (char& axis : tag)
    axis = static_cast<char>(std::ranges::count(blocked, axis - 'a') != 0 ? axis - 'a' + 'A' : axis);
  for (std::size_t i = 0; i < blocks.size(); ++i)
    tag += fmt::format("{}{}", blocks[i], static_cast<char>('a' + blocked[i]));
  return tag;
}

/// A tag for each dense layout, and strides for the others. `letters` has that of each one's option.
std::string layout_options(std::string_view letters, const std::vector<Layout>& layouts) {
  std::string tags;
  std::vector<std::string> strides(layouts.size());
  for (std::size_t i = 0; i < layouts.size(); ++i) {
    const Layout& layout = layouts[i];
    const std::string tag = tag_of(layout);
    const auto dense_bytes =
        element_count(layout.get_dims()) * dnnl::memory::data_type_size(layout.get_data_type());
    if (tag != "any" && layout.get_inner_nblks() == 0 && layout.get_size() != dense_bytes) {
      strides[i] = crossed(layout.get_strides());
    } else {
      tags += fmt::format(" --{}tag={}", letters[i], tag);
    }
  }
  if (std::ranges::all_of(strides, &std::string::empty)) return tags;
  return fmt::format("{} --strides={}", tags, fmt::join(strides, ":"));
}

std::string post_op_option(const dnnl::post_ops& post_ops) {
  std::vector<std::string> parts;
  for (int i = 0; i < post_ops.len(); ++i) {
    algorithm kind{};
    if (post_ops.kind(i) == dnnl::primitive::kind::eltwise) {
      float alpha = 0, beta = 0;
      post_ops.get_params_eltwise(i, kind, alpha, beta);
      parts.push_back(fmt::format("{}:{}:{}", name_of(kind), alpha, beta));
    } else if (post_ops.kind(i) == dnnl::primitive::kind::binary) {
      Layout other;
      post_ops.get_params_binary(i, kind, other);
      parts.push_back(fmt::format("{}:{}:{}:{}", name_of(kind), type_name(other),
                                  (1 << other.get_ndims()) - 1, tag_of(other)));
    } else {
      parts.emplace_back("sum");
    }
  }
  return parts.empty() ? "" : fmt::format(" --attr-post-ops={}", fmt::join(parts, "+"));
}

/// A backward pass has the gradient of an operand in place of the operand.
Layout either(const Layout& gradient, const Layout& value) { return gradient.is_zero() ? value : gradient; }
Layout source(const Description& call) { return either(call.diff_src_desc(0), call.src_desc(0)); }
Layout weights(const Description& call, int index = 0) {
  return either(call.diff_weights_desc(index), call.weights_desc(index));
}
Layout destination(const Description& call) { return either(call.diff_dst_desc(0), call.dst_desc(0)); }

const char* direction_of(const Description& call) {
  const prop_kind kind = call.get_prop_kind();
  if (kind == prop_kind::forward_training) return "FWD_D";
  if (kind == prop_kind::forward_inference) return "FWD_I";
  if (kind == prop_kind::backward_weights) return "BWD_W";
  return kind == prop_kind::backward_data ? "BWD_D" : "BWD_DW";
}

std::string window_of(const Description& call, const Shape& kernel) {
  std::string text;
  for (const int axis : {0, 1}) {
    text +=
        fmt::format("_i{0}{1}o{0}{2}k{0}{3}s{0}{4}d{0}0p{0}{5}", "hw"[axis],
                    source(call).get_dims()[2 + axis], destination(call).get_dims()[2 + axis],
                    kernel[kernel.size() - 2 + axis], call.get_strides()[axis], call.get_padding_l()[axis]);
  }
  return text;
}

std::string matmul(const Layout& a, const Layout& b, const Layout& c, const std::string& more) {
  return fmt::format("{} --dt={}:{}:{}{}{} {}:{}", start_of("matmul"), type_name(a), type_name(b),
                     type_name(c), layout_options("swd", {a, b, c}), more, crossed(a.get_dims()),
                     crossed(b.get_dims()));
}

std::string convolution(const Description& call, const std::string& more) {
  const Shape filter = weights(call).get_dims();
  // Even with g1, benchdnn gives the filter an axis of groups, for which oneDNN may choose another kernel.
  const std::string groups = filter.size() == 5 ? fmt::format("g{}", filter[0]) : "";
  return fmt::format(
      "{} --dir={} --alg=direct --dt={}:{}:{} --stag={} --wtag=any --dtag={}{} {}mb{}_ic{}oc{}{}",
      start_of("conv"), direction_of(call), type_name(source(call)), type_name(weights(call)),
      type_name(destination(call)), tag_of(source(call)), tag_of(destination(call)), more, groups,
      source(call).get_dims()[0], source(call).get_dims()[1], destination(call).get_dims()[1],
      window_of(call, filter));
}

std::string pooling(const Description& call) {
  const Layout input = source(call);
  return fmt::format("{} --dir={} --alg={} --dt={} --tag={} mb{}ic{}{}", start_of("pool"), direction_of(call),
                     name_of(call.get_algorithm()), type_name(input), tag_of(input), input.get_dims()[0],
                     input.get_dims()[1], window_of(call, call.get_kernel()));
}

std::string recurrent(const Description& call) {
  const Shape sequence = call.src_desc(0).get_dims();
  const algorithm cell = call.get_cell_kind();
  const std::string type = type_name(call.src_desc(0));
  return fmt::format(
      "{} --prop={} --alg={} --direction=left2right --trivial-strides=true --cfg={} l1t{}mb{}sic{}",
      start_of("rnn"), direction_of(call),
      cell == algorithm::vanilla_rnn ? "VANILLA_RNN --activation=TANH"
      : cell == algorithm::lbr_gru   ? "LBR_GRU"
                                     : "VANILLA_LSTM",
      type == "bf16" ? "bf16f32" : type, sequence[0], sequence[1], sequence[2]);
}

/// A primitive of one input that keeps its shape.
std::string same_shape(std::string_view driver, std::string_view direction, const Description& call,
                       const std::string& more) {
  const Layout input = source(call);
  return fmt::format("{} --dir={} --dt={} --tag={} {} {}", start_of(driver), direction, type_name(input),
                     tag_of(input), more, crossed(input.get_dims()));
}

/// Gives oneDNN's queries to a description that a primitive owns.
struct Borrowed : Description {
  explicit Borrowed(const dnnl::primitive& primitive) { reset_with_clone(primitive.get_primitive_desc()); }
};

}  // namespace

bool recording_calls = false;

std::vector<std::string> benchdnn_lines(const std::function<void()>& work) {
  lines.clear();
  recording_calls = true;
  work();
  recording_calls = false;
  return {lines.begin(), lines.end()};
}

void record_call(const dnnl::primitive& primitive, bool weight_scales, bool output_scale) {
  using Kind = dnnl::primitive::kind;
  const Borrowed call(primitive);
  const Kind kind = primitive.get_kind();
  if (kind == Kind::matmul || kind == Kind::convolution) {
    std::string more = post_op_option(call.get_primitive_attr().get_post_ops());
    if (const Layout bias = weights(call, 1); !bias.is_zero())
      more += fmt::format(" --bia-dt={}{}", type_name(bias), kind == Kind::matmul ? " --bia_mask=2" : "");
    if (weight_scales)
      more += output_scale ? " --attr-scales=wei:per_oc+dst:common:0.5" : " --attr-scales=wei:per_oc";
    record(kind == Kind::matmul ? matmul(source(call), weights(call), destination(call), more)
                                : convolution(call, more));
  } else if (kind == Kind::reorder) {
    record(fmt::format("{} --sdt={} --ddt={}{} {}", start_of("reorder"), type_name(source(call)),
                       type_name(destination(call)), layout_options("sd", {source(call), destination(call)}),
                       crossed(source(call).get_dims())));
  } else if (kind == Kind::eltwise) {
    record(same_shape("eltwise", direction_of(call), call,
                      fmt::format("--alg={} --alpha={} --beta={}", name_of(call.get_algorithm()),
                                  call.get_alpha(), call.get_beta())));
  } else if (kind == Kind::layer_normalization) {
    record(same_shape("lnorm", direction_of(call), call, "--flags=CH"));
  } else if (kind == Kind::pooling) {
    record(pooling(call));
  } else if (kind == Kind::rnn) {
    record(recurrent(call));
  }
}

void record_sgemm(const Layout& a, const Layout& b, const Layout& c, bool adding) {
  record(matmul(a, b, c, adding ? " --attr-post-ops=sum" : ""));
}

}  // namespace dnnsweep::onednn
