#include "backends/onednn/grouped_matmul.hpp"

#include "backends/onednn/packed.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::onednn {

GroupedMatmul::GroupedMatmul(CpuLowering& cpu, TensorId weight, std::vector<std::int64_t> starts)
    : cpu_(&cpu),
      weight_(weight),
      starts_(std::move(starts)),
      outputs_(cpu.shape(weight)[0] / (std::ssize(starts_) - 1)),
      inputs_(cpu.shape(weight)[1]) {
  std::int64_t weights_read = 0;
  for (std::int64_t group = 0; group + 1 < std::ssize(starts_); ++group)
    weights_read += rows_of(group).size() > 0 ? outputs_ * inputs_ : 0;
  threads_ = threads_for(weights_read, product({rows(), outputs_, inputs_}));
}

Range GroupedMatmul::weight_rows(const GroupTile& tile) const {
  return {tile.group * outputs_ + tile.columns.begin, tile.group * outputs_ + tile.columns.end};
}

Matrix GroupedMatmul::by_rows(Buffer buffer, std::int64_t width) const {
  const Layout layout = matrix(rows(), width, cpu_->type());
  return {layout, buffer ? buffer : cpu_->allocate(layout)};
}

Matrix GroupedMatmul::trained_weights() const {
  const Layout layout = row_major(cpu_->shape(weight_), cpu_->type());
  return {layout, cpu_->parameters().as(weight_, layout)};
}

void GroupedMatmul::emit(Tasks& tasks, const std::vector<Buffer>& uses) const {
  cpu_->with_threads(threads_, [&] { tasks.emit("groups", uses); });
}

// oneDNN's layout may depend on the number of rows, so each tile is packed for its own.
void GroupedMatmul::emit_packed(const Packing& packing, std::vector<Buffer> uses,
                                const AddTask& add_task) const {
  std::vector<GroupTile> all = tiles();
  // A pass in setup, such as calibration, is not timed, and frees its weights at once.
  if (cpu_->phase() == Phase::setup) std::erase_if(all, [](const GroupTile& t) { return t.blocks.empty(); });

  struct Kind {
    Layout packed;
    const Primitive* pack = nullptr;
    std::int64_t plain_bytes = 0;
  };
  std::map<Shape, Kind> kinds;
  std::vector<std::pair<const Kind*, std::int64_t>> places;  // each tile's kind and offset
  std::int64_t bytes = 0;
  for (const GroupTile& tile : all) {
    const std::int64_t block_rows = tile.blocks.empty() ? 1 : tile.blocks[0].size();
    Kind& kind = kinds[{block_rows, tile.columns.size()}];
    if (!kind.pack) {
      const Layout from = packing.plain(tile.columns.size());
      const Layout to = packing.packed(block_rows, tile.columns.size());
      const Primitive* pack = shared_primitive(*cpu_, "reorder", {from, to}, {DNNL_ARG_FROM, DNNL_ARG_TO},
                                               [&] { return reorder(from, to); });
      kind = {to, pack, aligned_bytes(bytes_of(from))};
    }
    places.emplace_back(&kind, std::exchange(bytes, sum({bytes, aligned_bytes(bytes_of(kind.packed))})));
  }

  const Buffer stored = cpu_->program().allocate(bytes);
  const auto generate = std::make_shared<const decltype(packing.generate)>(packing.generate);
  Tasks setup(*cpu_), step(*cpu_);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto [kind, offset] = places[i];
    const Matrix weights{kind->packed, stored.slice(offset, bytes_of(kind->packed))};
    setup.add({}, kind->plain_bytes + kind->pack->scratch_bytes(),
              [generate, part = weight_rows(all[i]), pack = kind->pack, plain_bytes = kind->plain_bytes,
               to = weights.buffer](std::byte* scratch) {
                (*generate)(part, scratch);
                (*pack)({scratch, to.data()}, scratch + plain_bytes);
              });
    for (const Range block : all[i].blocks) add_task(step, all[i], block, weights);
  }
  std::vector<Buffer> in_setup = packing.uses;
  in_setup.push_back(stored);
  setup.emit_in_setup(in_setup);
  uses.push_back(stored);
  emit(step, uses);
}

Buffer GroupedMatmul::emit_forward(Buffer input) const {
  const Matrix x = by_rows(input, inputs_), y = by_rows({}, outputs_);
  if (cpu_->settings().training()) {
    const Matrix weights = trained_weights();
    Tasks tasks(*cpu_);
    for (const GroupTile& tile : tiles()) {
      const Matrix part = weights.window(weight_rows(tile)).transposed();
      for (const Range block : tile.blocks)
        tasks.add_matmul(x.window(block), part, y.window(block, tile.columns));
    }
    emit(tasks, {x.buffer, weights.buffer, y.buffer});
    return y.buffer;
  }

  const Type type = cpu_->type();
  const Packing packing{
      .packed =
          [&](std::int64_t block_rows, std::int64_t columns) {
            const OneThread one_thread;
            return transposed(packed(block_rows, {columns, inputs_}, type));
          },
      .plain = [&](std::int64_t columns) { return transposed(matrix(columns, inputs_, Type::f32)); },
      .generate =
          [&tensor = cpu_->graph()[weight_], seed = cpu_->settings().seed](Range part, std::byte* to) {
            const std::int64_t width = tensor.shape[1];
            fill_values(tensor, seed, part.begin * width,
                        std::span(reinterpret_cast<float*>(to), part.size() * width));
          }};
  emit_packed(packing, {x.buffer, y.buffer},
              [&](Tasks& tasks, const GroupTile& tile, Range block, const Matrix& weights) {
                const Matrix from = x.window(block), to = y.window(block, tile.columns);
                if (!streams_unpacked(block.size(), {tile.columns.size(), inputs_}, type))
                  return tasks.add_matmul(from, weights, to);
                const Matmul p(from, weights, to, false);
                tasks.add_sgemm(p, p.full);
              });
  return y.buffer;
}

Buffer GroupedMatmul::emit_input_gradient(Buffer gradient) const {
  const Matrix dy = by_rows(gradient, outputs_), dx = by_rows({}, inputs_);
  const Matrix weights = trained_weights();
  Tasks tasks(*cpu_);
  for (const auto& [group, columns, blocks] : split_groups(starts_, inputs_, outputs_, threads_)) {
    const Matrix of_group = weights.window({group * outputs_, (group + 1) * outputs_});
    const Matmul p(dy, of_group, dx, false);
    for (const Range block : blocks) {
      if (p.fp32) {  // on a strided tile, sgemm is up to a quarter faster than the primitive
        tasks.add_sgemm(p, {block, columns, p.full.depth});
      } else {
        tasks.add_matmul(dy.window(block), of_group.window(p.full.depth, columns), dx.window(block, columns));
      }
    }
  }
  emit(tasks, {dy.buffer, weights.buffer, dx.buffer});
  return dx.buffer;
}

// This is a grouped matmul too. Its rows are those of the weight, and a group's own rows are its depth.
void GroupedMatmul::emit_weight_gradient(Buffer gradient, Buffer input) const {
  const Matrix dy = by_rows(gradient, outputs_), x = by_rows(input, inputs_);
  const Layout layout = row_major(cpu_->shape(weight_));
  const Matrix dweight{layout, cpu_->allocate(layout)};
  std::vector<std::int64_t> first_rows(starts_.size());
  for (std::int64_t group = 0; group < std::ssize(starts_); ++group) first_rows[group] = group * outputs_;
  const int threads = std::max(threads_, threads_for(cpu_->graph()[weight_].size()));
  const std::int64_t mean_depth = divide_up(rows(), std::ssize(starts_) - 1);

  Tasks tasks(*cpu_);
  for (const auto& [group, columns, blocks] : split_groups(first_rows, inputs_, mean_depth, threads)) {
    const Range depth = rows_of(group);
    for (const Range block : blocks) {
      const Matrix to = dweight.window(block, columns);
      if (depth.size() > 0) {
        const Range in_group{block.begin - first_rows[group], block.end - first_rows[group]};
        tasks.add_matmul(dy.window(depth, in_group).transposed(), x.window(depth, columns), to);
        continue;
      }
      tasks.add({}, 0, [zeros = to.buffer, block, columns, stride = inputs_](std::byte* /*scratch*/) {
        for (std::int64_t row = 0; row < block.size(); ++row)
          std::fill_n(zeros.data<float>() + row * stride, columns.size(), 0);
      });
    }
  }
  cpu_->with_threads(threads, [&] { tasks.emit("groups", {dy.buffer, x.buffer, dweight.buffer}); });
  cpu_->parameters().add_gradient(weight_, dweight.buffer, layout);
}

}  // namespace dnnsweep::onednn
