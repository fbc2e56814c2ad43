#include "backends/onednn/primitive.hpp"

#include <omp.h>

#include "backends/onednn/benchdnn.hpp"
#include "backends/onednn/threads.hpp"

namespace dnnsweep::onednn {

const dnnl::engine& engine() {
  static const dnnl::engine cpu(dnnl::engine::kind::cpu, 0);
  return cpu;
}

Type type_of(Precision precision) {
  switch (precision) {
    case Precision::fp32:
    case Precision::tf32:
      return Type::f32;
    case Precision::bf16:
    case Precision::int8:
    case Precision::fp8:
    case Precision::w8a16:
    case Precision::w4a16:
      return Type::bf16;
    case Precision::fp16:
      return Type::f16;
  }
  unknown_value(precision);
}

Layout row_major(const Shape& shape, Type type) { return {shape, type, dnnl::memory::dims()}; }

Layout matrix(std::int64_t rows, std::int64_t columns, Type type, std::int64_t stride) {
  return {{rows, columns}, type, {stride > 0 ? stride : columns, 1}};
}

Layout transposed(const Layout& matrix) { return matrix.permute_axes({1, 0}); }

Layout retyped(const Layout& layout, Type type) { return {layout.get_dims(), type, layout.get_strides()}; }

std::int64_t bytes_of(const Layout& layout) { return static_cast<std::int64_t>(layout.get_size()); }

dnnl::primitive_attr attributes(const dnnl::post_ops& post_ops) {
  dnnl::primitive_attr made;
  made.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  made.set_fpmath_mode(dnnl::fpmath_mode::strict);
  made.set_post_ops(post_ops);
  return made;
}

dnnl::primitive_attr attributes_adding(bool adding) {
  dnnl::post_ops post_ops;
  if (adding) post_ops.append_sum();
  return attributes(post_ops);
}

dnnl::reorder::primitive_desc reorder(const Layout& from, const Layout& to) {
  return {engine(), from, engine(), to, attributes()};
}

Layout layout_of(const dnnl::primitive_desc_base& description, int role) {
  if (role == weight_scales_role) return row_major({description.dst_desc(0).get_dims()[1]});
  if (role == output_scale_role) return row_major({1});
  return description.query_md(dnnl::query::exec_arg_md, role);
}

OneThread::OneThread() {
  thread_count();  // remembers the real count
  omp_set_num_threads(1);
}

OneThread::~OneThread() { omp_set_num_threads(thread_count()); }

Primitive::Primitive(const dnnl::primitive_desc_base& description, std::vector<int> roles)
    : primitive_(description.get()),
      kernel_(description.impl_info_str()),
      scratch_bytes_(bytes_of(description.scratchpad_desc())),
      arguments_(omp_get_max_threads() == 1 ? thread_count() : 1) {
  roles.push_back(DNNL_ARG_SCRATCHPAD);
  for (auto& arguments : arguments_) {
    for (const int role : roles) {
      arguments.push_back(
          {role, memories_.emplace_back(layout_of(description, role), engine(), nullptr).get()});
    }
  }
}

void Primitive::run(std::span<const void* const> addresses, void* scratch) const {
  static thread_local const dnnl::stream stream(engine());
  const auto& arguments = arguments_[omp_get_thread_num()];
  if (recording_calls) {
    const auto takes = [&](int role) {
      return std::ranges::count(arguments, role, &dnnl_exec_arg_t::arg) != 0;
    };
    record_call(primitive_, takes(weight_scales_role), takes(output_scale_role));
  }
  for (std::size_t i = 0; i < addresses.size(); ++i) {
    dnnl_memory_set_data_handle(arguments[i].memory, const_cast<void*>(addresses[i]));
  }
  dnnl_memory_set_data_handle(arguments.back().memory, scratch);
  dnnl::error::wrap_c_api(dnnl_primitive_execute(primitive_.get(), stream.get(),
                                                 static_cast<int>(arguments.size()), arguments.data()),
                          "oneDNN could not run a primitive");
}

Primitive serial_matmul(const Layout& a, const Layout& b, const Layout& c, bool adding) {
  const OneThread one_thread;
  return {dnnl::matmul::primitive_desc(engine(), a, b, c, attributes_adding(adding)),
          {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST}};
}

}  // namespace dnnsweep::onednn
