#include "backends/cudnn/lowering.hpp"

#include "backends/cudnn/elementwise.hpp"

namespace dnnsweep::cudnn {
namespace {

bool is_image(const Tensor& tensor) { return tensor.shape.size() == 4 && tensor.role != Role::indices; }

}  // namespace

StorageOrder storage_order(const Tensor& tensor) {
  return is_image(tensor) ? StorageOrder{tensor.shape[1], tensor.shape[2] * tensor.shape[3]} : StorageOrder{};
}

GpuLowering::GpuLowering(Device& device, Graph graph, LoweringOptions options)
    : Lowering(std::move(graph), options.inspect, options.quantisation),
      device_(device),
      type_(arithmetic().type),
      options_(std::move(options)) {
  lower_graph();
  feeder_.finish();
}

bool GpuLowering::uses(Variant variant) {
  applicable_.insert(variant);
  if (options_.variants.contains(variant)) used_.insert(variant);
  return used_.contains(variant);
}

void GpuLowering::emit_as(const Variants& variants, const std::function<void()>& emit_steps) {
  const std::size_t first = program().step_count();
  emit_steps();
  for (Step& step : program().steps_from(first)) {
    for (const Variant variant : variants) step.label.kernel.append(" +").append(name_of(variant));
  }
}

void GpuLowering::emit_gradients(const std::function<void()>& of_weights,
                                 const std::function<void()>& of_data) {
  const std::size_t first = program().step_count();
  of_weights();
  const std::size_t weight_steps = program().step_count() - first;
  of_data();
  const std::span<Step> steps = program().steps_from(first);
  if (steps.size() == weight_steps || !uses(Variant::second_stream)) return;

  program().overlap_from(first);
  for (Step& step : steps.first(weight_steps)) {
    step.label.kernel.append(" +").append(name_of(Variant::second_stream));
    step.run = [this, run = std::move(step.run)] { device_.fork(SideStream::weight_gradients, run); };
  }
  steps.back().run = [this, run = std::move(steps.back().run)] {
    run();
    device_.join(SideStream::weight_gradients);
  };
}

Grid GpuLowering::grid(TensorId id) const {
  const Tensor& tensor = graph()[id];
  const Index columns = is_image(tensor) ? tensor.shape[1] : tensor.shape.back();
  return {tensor.size() / columns, columns};
}

void GpuLowering::accumulate_gradient(TensorId id, const std::function<void(Destination)>& write) {
  if (!graph().takes_gradient(id)) return;
  if (const Buffer earlier = partial_gradient(id)) return write({{earlier, type_}, true});
  const Buffer term = allocate_like(id);
  write({{term, type_}, false});
  add_gradient(id, term);
}

void GpuLowering::emit_plan(const Plan& plan, std::vector<Buffer> operands) {
  const Buffer workspace = allocate_workspace(plan.workspace_bytes);
  std::vector<Buffer> uses = operands;
  uses.push_back(workspace);
  emit(plan.kernel, std::move(uses),
       [plan, operands = std::move(operands), workspace, work = Task()]() mutable {
         if (!work) {  // in the untimed run at loading
           Addresses addresses;
           for (const Buffer& buffer : operands) addresses.push_back(buffer.data());
           work = plan.bind(addresses, workspace.data());
         }
         work();
       });
}

void GpuLowering::emit_zeroing(Phase phase, Buffer buffer) {
  const Task zero = [this, buffer] {
    check(cudaMemsetAsync(buffer.data(), 0, buffer.bytes(), device_.stream));
  };
  if (phase == this->phase()) {
    emit("zero", {buffer}, zero);
  } else {
    emit_in(phase, "zero", {buffer}, zero);
  }
}

void GpuLowering::emit_seeded(TensorId id, Index begin, Array run, Index columns, Index pitch) {
  const Tensor& tensor = graph()[id];
  const Fill& fill = tensor.fill;
  const FillSpec spec{.seed = static_cast<std::uint64_t>(settings().seed),
                      .stream = fill.stream,
                      .offset = fill.offset,
                      .scale = fill.scale,
                      .classes = tensor.role == Role::indices ? fill.classes : 0,
                      .first = fill.first,
                      .row_gap = fill.row_gap,
                      .last_axis = tensor.shape.back(),
                      .scaled_together = tensor.size() / tensor.shape.front(),
                      .order = storage_order(tensor),
                      .rounded = fill.rounded};
  const Buffer row_scales = fill.row_scales.empty() ? Buffer() : upload(fill.row_scales);
  const Index size = run.buffer.bytes() / bytes_of(run.type) / pitch * columns;
  launch_in<Seed>(Phase::setup, run, size, begin, spec, row_scales, columns, pitch - columns);
}

Backward GpuLowering::lower_node(const Node& node) {
  return std::visit([&](const auto& op) { return lower(*this, op, node.output); }, node.op);
}

void GpuLowering::emit_seeding(TensorId id, Buffer buffer) {
  emit_seeded(id, 0,
              {buffer, graph()[id].role == Role::indices ? Type::fp32 : type_});  // indices take 4 bytes
}

void GpuLowering::emit_sum(TensorId /*id*/, Buffer total, Buffer term) { emit_addition(*this, total, term); }

void GpuLowering::parameters_done(std::span<const TensorId> ids) {
  if (settings().data_parallel()) reductions_.add(ids);
}

void GpuLowering::backward_done() {
  if (settings().data_parallel()) reductions_.finish();
  squared_gradients_ = lower_optimizer(*this);
}

}  // namespace dnnsweep::cudnn
