#include "backends/onednn/eight_bit.hpp"

#include "backends/onednn/host.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

bool is_never_negative(const Graph& graph, TensorId id) {
  const auto producer = std::ranges::find(graph.nodes, id, &Node::output);
  if (producer == graph.nodes.end()) return false;
  return std::visit(
      [&]<class Each>(const Each& op) {
        if constexpr (requires { op.activation; }) {
          return op.activation != Activation::none;
        } else if constexpr (std::is_same_v<Each, Pool> || std::is_same_v<Each, GlobalPool> ||
                             std::is_same_v<Each, Concat>) {
          return std::ranges::all_of(operands(op),
                                     [&](TensorId each) { return is_never_negative(graph, each); });
        } else {
          return std::is_same_v<Each, Relu>;
        }
      },
      producer->op);
}

/// Writes some rows of a weight as `factor` times its integers, and their scales.
void seed_int8(const Tensor& tensor, std::int64_t seed, Range rows, int factor, std::int8_t* integers,
               float* scales) {
  const std::int64_t inputs = tensor.size() / tensor.shape[0];
  std::vector<float> values(inputs);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    const std::span to(integers + row * inputs, inputs);
    fill_values(tensor, seed, row * inputs, values);
    quantise_row(*integer_format(Precision::int8), values, to, {scales + row, 1});
    if (factor == 1) continue;
    for (std::int8_t& integer : to) integer = static_cast<std::int8_t>(integer * factor);
    scales[row] /= static_cast<float>(factor);
  }
}

/// All threads must call this. They generate the values twice, as the one scale depends on all of them.
void seed_fp8(const Tensor& tensor, std::int64_t seed, Thread thread, E4m3* elements, float* scales) {
  const std::int64_t outputs = tensor.shape[0];
  const std::int64_t inputs = tensor.size() / outputs;
  const Range rows = thread.share(outputs);
  std::vector<float> values(inputs);
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    fill_values(tensor, seed, row * inputs, values);
    scales[row] = largest_magnitude(values);
  }
  thread.barrier();
  const float scale = power_of_two_scale(Precision::fp8, *std::max_element(scales, scales + outputs));
  thread.barrier();
  for (std::int64_t row = rows.begin; row < rows.end; ++row) {
    fill_values(tensor, seed, row * inputs, values);
    convert(values.data(), inputs, elements + row * inputs, 1 / scale);
    scales[row] = scale;
  }
}

}  // namespace

// The processor multiplies unsigned by signed bytes, so oneDNN is faster on an input that it knows to be
// unsigned. The bytes are the same.
Type EightBitOperands::input_type() const {
  return precision_ == Precision::int8 && is_never_negative(cpu_.graph(), input_) ? Type::u8 : weight_type();
}

// Without VNNI, oneDNN halves the weights of a convolution of signed inputs. Doubled, they stay exact.
int EightBitOperands::weight_factor() const {
  const bool vnni = has_isa(dnnl::cpu_isa::avx512_core_vnni) ||
                    (widest_vectors() == Vectors::avx2 && has_isa(dnnl::cpu_isa::avx2_vnni));
  return is_conv() && input_type() == Type::s8 && !vnni ? 2 : 1;
}

dnnl::primitive_attr EightBitOperands::attributes(const Layout& output) const {
  dnnl::primitive_attr made = epilogue_.attributes(output);
  made.set_scales_mask(DNNL_ARG_WEIGHTS, is_conv() ? 1 << 0 : 1 << 1);
  if (writes_integers_) made.set_scales_mask(DNNL_ARG_DST, 0);
  return made;
}

Buffer EightBitOperands::emit_input() const {
  const auto [stored, is_new] = cpu_.eight_bit_values().try_emplace(input_);
  if (!is_new) return stored->second;
  const std::int64_t size = cpu_.graph()[input_].size();
  const Buffer from = cpu_.value(input_);
  const Buffer to = stored->second = cpu_.program().allocate(size);
  cpu_.emit_loop(
      "dnnsweep:quantise", size, {from, to},
      [=, fp8 = precision_ == Precision::fp8, factor = 1 / cpu_.input_scale(input_)]<class T>(Thread thread) {
        const Range mine = thread.share(size, 4 * line_floats);
        const T* x = from.data<T>() + mine.begin;
        if (fp8) return convert(x, mine.size(), to.data<E4m3>() + mine.begin, factor);
        convert(x, mine.size(), to.data<std::int8_t>() + mine.begin, factor);
      });
  return to;
}

Buffer EightBitOperands::emit_weights(const Layout& packed, Buffer scales) const {
  const Tensor& tensor = cpu_.graph()[weight_];
  const Layout logical = row_major(tensor.shape, weight_type());
  const Buffer plain = cpu_.allocate(logical);
  const auto fill = [=, &tensor, seed = cpu_.settings().seed, fp8 = precision_ == Precision::fp8,
                     factor = weight_factor(), input_scale = cpu_.input_scale(input_)](Thread thread) {
    const Range rows = thread.share(tensor.shape[0]);
    auto* of_rows = scales.data<float>();
    fp8 ? seed_fp8(tensor, seed, thread, plain.data<E4m3>(), of_rows)
        : seed_int8(tensor, seed, rows, factor, plain.data<std::int8_t>(), of_rows);
    convert(of_rows + rows.begin, rows.size(), of_rows + rows.begin, input_scale);
  };
  cpu_.emit_in(Phase::setup, "dnnsweep:seed", {plain, scales}, CpuLowering::parallel(tensor.size(), fill));
  return cpu_.parameters().packed_once(weight_, packed, [&] {
    return cpu_.reordered(plain, is_conv() ? logical : transposed(logical), packed, true);
  });
}

std::vector<Argument> EightBitOperands::emit_arguments(const Layout& packed) const {
  Buffer output_scale;
  if (writes_integers_) {
    cpu_.set_value(out_, cpu_.eight_bit_values()[out_] = cpu_.program().allocate(cpu_.graph()[out_].size()));
    output_scale = cpu_.allocate_floats(1);
    cpu_.emit_in(Phase::setup, "dnnsweep:seed", {output_scale},
                 CpuLowering::filling(output_scale, cpu_.input_scale(out_)));
  }
  const Buffer scales = cpu_.allocate_floats(cpu_.shape(weight_)[0]);  // times the input's
  const Buffer weights = emit_weights(packed, scales);
  std::vector<Argument> arguments = epilogue_.arguments(emit_input(), weights);
  arguments.insert(arguments.end(), {{weight_scales_role, scales}, {output_scale_role, output_scale}});
  return arguments;
}

}  // namespace dnnsweep::onednn
