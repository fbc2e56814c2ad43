// oneDNN's layouts and primitives, as the ops use them.
#pragma once

#include <dnnl.hpp>
#include <span>

#include "models/graph/settings.hpp"
#include "models/graph/tensor.hpp"

namespace dnnsweep::onednn {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
using Type = dnnl::memory::data_type;

const dnnl::engine& engine();
Type type_of(Precision precision);

Layout row_major(const Shape& shape, Type type = Type::f32);
/// Row-major, with rows `stride` elements apart if that is given.
Layout matrix(std::int64_t rows, std::int64_t columns, Type type, std::int64_t stride = 0);
Layout transposed(const Layout& matrix);
/// An unblocked layout in another type.
Layout retyped(const Layout& layout, Type type);
std::int64_t bytes_of(const Layout& layout);

/// The attributes of every primitive: strict floating-point math, and a scratchpad from our arena.
dnnl::primitive_attr attributes(const dnnl::post_ops& post_ops = {});
/// The same for a primitive that adds to its output, if `adding`.
dnnl::primitive_attr attributes_adding(bool adding);
dnnl::reorder::primitive_desc reorder(const Layout& from, const Layout& to);

inline constexpr int weight_scales_role =
    DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS;  // one for each output channel
inline constexpr int output_scale_role = DNNL_ARG_ATTR_SCALES | DNNL_ARG_DST;
/// The layout of a primitive's argument. `role` is a DNNL_ARG_*.
Layout layout_of(const dnnl::primitive_desc_base& description, int role);

/// While this guard exists, primitives are created single-threaded, to be run by the threads of our own
/// loops.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();
};

/// A compiled primitive. Running it creates no object, and several threads may run it at once if it was
/// created under OneThread.
class Primitive {
 public:
  /// `roles` are the DNNL_ARG_* that it will be given, except for the scratchpad.
  Primitive(const dnnl::primitive_desc_base& description, std::vector<int> roles);

  const std::string& kernel() const { return kernel_; }
  std::int64_t scratch_bytes() const { return scratch_bytes_; }

  /// Takes an address for each role.
  void run(std::span<const void* const> addresses, void* scratch) const;
  void operator()(std::initializer_list<const void*> addresses, void* scratch) const {
    run(addresses, scratch);
  }

 private:
  dnnl::primitive primitive_;
  std::string kernel_;
  std::int64_t scratch_bytes_;
  std::vector<dnnl::memory> memories_;
  std::vector<std::vector<dnnl_exec_arg_t>> arguments_;  // for each thread; the scratchpad is last
};

/// c = a b, or c += a b, on one thread. It takes the addresses of a, b and c.
Primitive serial_matmul(const Layout& a, const Layout& b, const Layout& c, bool adding = false);

}  // namespace dnnsweep::onednn
