#include "backends/onednn/eight_bit_operands.hpp"

#include "backends/onednn/host.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {
namespace {

/// Calls body(element, type), with a value of the type of the precision's elements, and oneDNN's name for it.
template <class Body>
auto with_element(Precision precision, const Body& body) {
  switch (precision) {
    case Precision::int8:
      return body(std::int8_t{}, Type::s8);
    case Precision::fp8:
      return body(E4m3{}, Type::f8_e4m3);
    case Precision::fp32:
    case Precision::tf32:
    case Precision::bf16:
    case Precision::fp16:
    case Precision::w8a16:
    case Precision::w4a16:
      throw std::logic_error("this precision has no 8-bit inputs");
  }
  unknown_value(precision);
}

bool has_vnni() {
  return has_isa(widest_vectors() == Vectors::avx512 ? dnnl::cpu_isa::avx512_core_vnni
                                                     : dnnl::cpu_isa::avx2_vnni);
}

}  // namespace

Type eight_bit_type(Precision precision) {
  return with_element(precision, [](auto /*element*/, Type type) { return type; });
}

bool runs_dense_as_conv(Precision precision) {
  return precision == Precision::int8 && widest_vectors() == Vectors::avx2 && !has_vnni();
}

int conv_weight_factor(Type input) { return input == Type::s8 && !has_vnni() ? 2 : 1; }

Buffer emit_quantised(CpuLowering& cpu, Buffer values, std::int64_t size, Precision precision, float scale) {
  const Buffer to = cpu.program().allocate(size);
  with_element(precision, [&]<class Element>(Element /*element*/, Type /*type*/) {
    cpu.emit_loop("dnnsweep:quantise", size, {values, to}, [=, factor = 1 / scale]<class T>(Thread thread) {
      const Range mine = thread.share(size, 4 * line_floats);
      convert(values.data<T>() + mine.begin, mine.size(), to.data<Element>() + mine.begin, factor);
    });
  });
  return to;
}

EightBitWeight::EightBitWeight(CpuLowering& cpu, TensorId id, Precision precision, float input_scale,
                               int factor)
    : tensor_(&cpu.graph()[id]),
      seed_(cpu.settings().seed),
      precision_(precision),
      input_scale_(input_scale),
      factor_(factor),
      scales_(cpu.allocate_floats(tensor_->shape[0])) {
  with_element(precision, [&](auto element, Type /*type*/) { emit_common_scale(cpu, element); });
}

// The values are generated twice, as the scale depends on all of them.
void EightBitWeight::emit_common_scale(CpuLowering& cpu, E4m3 /*element*/) {
  common_scale_ = cpu.allocate_floats(1);
  const auto find = [*this](Thread thread) {
    const std::int64_t outputs = tensor_->shape[0];
    const std::span largest(scales_.data<float>(), outputs);
    std::vector<float> values(tensor_->size() / outputs);
    const Range rows = thread.share(outputs);
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      fill_values(*tensor_, seed_, row * std::ssize(values), values);
      largest[row] = largest_magnitude(values);
    }
    thread.barrier();
    if (thread.index == 0)
      *common_scale_.data<float>() = power_of_two_scale(precision_, largest_magnitude(largest));
  };
  cpu.emit_in(Phase::setup, "dnnsweep:seed", {scales_, common_scale_},
              CpuLowering::parallel(tensor_->size(), find));
}

float EightBitWeight::quantise(std::span<const float> values, std::int8_t* to) const {
  const std::span integers(to, values.size());
  float scale = 0;
  quantise_row(*integer_format(precision_), values, integers, {&scale, 1});
  if (factor_ == 1) return scale;
  for (std::int8_t& integer : integers) integer = static_cast<std::int8_t>(integer * factor_);
  return scale / static_cast<float>(factor_);
}

float EightBitWeight::quantise(std::span<const float> values, E4m3* to) const {
  const float scale = *common_scale_.data<float>();
  convert(values.data(), std::ssize(values), to, 1 / scale);
  return scale;
}

void EightBitWeight::write(Range rows, std::byte* to) const {
  const std::int64_t inputs = tensor_->size() / tensor_->shape[0];
  std::vector<float> values(inputs);
  with_element(precision_, [&]<class Element>(Element /*element*/, Type /*type*/) {
    auto* elements = reinterpret_cast<Element*>(to);
    for (std::int64_t row = rows.begin; row < rows.end; ++row, elements += inputs) {
      fill_values(*tensor_, seed_, row * inputs, values);
      scales_.data<float>()[row] = input_scale_ * quantise(values, elements);
    }
  });
}

}  // namespace dnnsweep::onednn
