// A matmul in which each group of consecutive rows has its own weight, as one step of single-threaded calls.
#pragma once

#include "backends/onednn/group_tiles.hpp"
#include "backends/onednn/tasks.hpp"

namespace dnnsweep::onednn {

/// [rows, inputs] -> [rows, outputs]. The weight is [groups * outputs, inputs]. Training keeps it row-major,
/// and the other modes pack each tile once.
class GroupedMatmul {
 public:
  /// `starts` has the first row of each group, and then the end.
  GroupedMatmul(CpuLowering& cpu, TensorId weight, std::vector<std::int64_t> starts);

  /// These three are in the activations' type. The first two return their result.
  Buffer emit_forward(Buffer input) const;
  Buffer emit_input_gradient(Buffer gradient) const;
  void emit_weight_gradient(Buffer gradient, Buffer input) const;

  // The rest is for the forward pass in the quantised precisions.
  TensorId weight() const { return weight_; }
  std::int64_t rows() const { return starts_.back(); }
  std::int64_t inputs() const { return inputs_; }
  std::int64_t outputs() const { return outputs_; }
  std::vector<GroupTile> tiles() const { return split_groups(starts_, outputs_, inputs_, threads_); }
  Range rows_of(std::int64_t group) const { return {starts_[group], starts_[group + 1]}; }
  Range weight_rows(const GroupTile& tile) const;

  /// How tiles of the weight are packed.
  struct Packing {
    /// The primitive's layout of a tile, as [inputs, columns] or as a filter.
    std::function<Layout(std::int64_t rows, std::int64_t columns)> packed;
    /// The layout, with the same axes, in which generate() writes it.
    std::function<Layout(std::int64_t columns)> plain;
    std::function<void(Range weight_rows, std::byte* to)> generate;
    std::vector<Buffer> uses = {};  // by generate()
  };
  using AddTask = std::function<void(Tasks&, const GroupTile&, Range block, const Matrix& packed)>;
  /// Emits the setup that packs every tile, and a step with a task for each block, which may access `uses`.
  void emit_packed(const Packing& packing, std::vector<Buffer> uses, const AddTask& add_task) const;

 private:
  Matrix by_rows(Buffer buffer, std::int64_t width) const;
  Matrix trained_weights() const;
  void emit(Tasks& tasks, const std::vector<Buffer>& uses) const;

  CpuLowering* cpu_;
  TensorId weight_;
  std::vector<std::int64_t> starts_;
  std::int64_t outputs_, inputs_;
  int threads_;  // that the work of a pass is worth
};

}  // namespace dnnsweep::onednn
