// One launch updates every parameter, through a table of their blocks.
#include "backends/cudnn/kernels/optimizer.hpp"

#include "backends/cudnn/lowering.hpp"

namespace dnnsweep::cudnn {
namespace {

struct TrainedBlock {
  Index first_pack = 0;
  Index size = 0;
  Buffer master, velocity, square;
  Array gradient, rounded;

  Trained entry() const {
    return {first_pack,
            size,
            {master.data<float>()},
            {velocity.data<float>()},
            {square.data<float>()},
            gradient.values(),
            rounded.values()};
  }
};

Buffer new_state(GpuLowering& gpu, Index size, float initial) {
  const Array state = gpu.allocate(size, Type::fp32);
  gpu.launch_in<Seed>(Phase::setup, state, size, Index{0}, FillSpec{.offset = initial, .scale = 0});
  return state.buffer;
}

}  // namespace

Buffer lower_optimizer(GpuLowering& gpu) {
  const Optimizer optimizer = gpu.settings().optimizer;
  std::vector<TrainedBlock> blocks;
  PlannedTable<Trained> table;
  Index packs = 0;
  for (Block& block : gpu.parameters().blocks()) {
    if (!block.gradient.buffer)
      throw ModelError(gpu.graph()[block.entries[0].tensor].name + " has no gradient");
    const Buffer master = gpu.parameters().master(block);
    const Buffer velocity = state_count(optimizer) > 0 ? new_state(gpu, block.size, 0) : Buffer();
    const Buffer square =
        state_count(optimizer) > 1 ? new_state(gpu, block.size, initial_square(optimizer)) : Buffer();
    blocks.push_back(
        {packs, block.size, master, velocity, square, block.gradient, {block.rounded, gpu.type()}});
    table.targets.insert(table.targets.end(),
                         {master, velocity, square, block.gradient.buffer, block.rounded});
    packs += packs_in(block.size);
  }
  table.entries = gpu.upload<Trained>(std::ssize(blocks), [blocks] {
    std::vector<Trained> entries(blocks.size());
    std::ranges::transform(blocks, entries.begin(), &TrainedBlock::entry);
    return entries;
  });

  const float unscale = 1 / gpu.loss_scale();
  const Buffer squares = gpu.allocate(divide_up(packs, SumSquares::chunk), Type::fp32).buffer;
  gpu.program().keep(squares);
  gpu.launch_in<SumSquares>(Phase::probe, table, packs, unscale, squares);

  const Buffer schedule = gpu.upload<Schedule>(1, [] { return std::vector<Schedule>(1); });
  const Phase rates_change = optimizer == Optimizer::adam ? Phase::update : Phase::setup;
  gpu.launch_in<AdvanceRates>(rates_change, schedule, optimizer, gpu.settings().learning_rate);
  gpu.launch_in<Update>(Phase::update, table, packs, unscale, optimizer, schedule);
  return squares;
}

}  // namespace dnnsweep::cudnn
