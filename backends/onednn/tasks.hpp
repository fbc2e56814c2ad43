// A step made of independent single-threaded calls of oneDNN.
#pragma once

#include <set>

#include "backends/onednn/matmul.hpp"

namespace dnnsweep::onednn {

/// A size rounded up so that what follows it in a buffer starts on a cache line.
constexpr std::int64_t aligned_bytes(std::int64_t bytes) { return divide_up(bytes, 64) * 64; }

/// A single-threaded primitive that all nodes share, as each holds arguments for every thread. `describe` is
/// called once for each `kind` and `layouts`, which must determine its result. `roles` are as for Primitive.
const Primitive* shared_primitive(CpuLowering& cpu, std::string_view kind, const std::vector<Layout>& layouts,
                                  const std::vector<int>& roles,
                                  const std::function<dnnl::primitive_desc_base()>& describe);

/// The same for c = a b, or c += a b.
const Primitive* shared_matmul(CpuLowering& cpu, const Layout& a, const Layout& b, const Layout& c,
                               bool adding = false);

/// Each thread starts with a consecutive share of the tasks.
class Tasks {
 public:
  using Task = std::function<void(std::byte* scratch)>;

  explicit Tasks(CpuLowering& cpu) : cpu_(cpu) {}

  /// `kernel` is empty for a task that calls no library.
  void add(const std::string& kernel, std::int64_t scratch_bytes, Task task);
  void add_matmul(const Matrix& a, const Matrix& b, const Matrix& out, bool adding = false);
  void add_sgemm(const Matmul& p, const Tile& tile);

  /// Emits the step, which is named after its kernels and then `suffix`.
  void emit(std::string_view suffix, std::vector<Buffer> uses);
  void emit_in_setup(std::vector<Buffer> uses);

 private:
  std::function<void()> step(std::vector<Buffer>& uses);

  CpuLowering& cpu_;
  std::vector<Task> tasks_;
  std::set<std::string> kernels_;
  std::int64_t scratch_bytes_ = 0;
};

}  // namespace dnnsweep::onednn
