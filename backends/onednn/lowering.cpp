#include "backends/onednn/lowering.hpp"

#include "models/graph/seeded.hpp"
#include "models/graph/work.hpp"

namespace dnnsweep::onednn {

CpuLowering::CpuLowering(Graph graph, bool inspect, std::optional<Quantisation> quantisation)
    : Lowering(std::move(graph), inspect, std::move(quantisation)), parameters_(*this) {
  lower_graph();
}

Layout CpuLowering::layout(TensorId id) const {
  return shape(id).size() == 4 ? Layout(shape(id), type(), Tag::nhwc) : row_major(shape(id), type());
}

dnnl::prop_kind CpuLowering::forward() const {
  return settings().training() ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
}

Scratchpad CpuLowering::allocate_scratchpad(std::int64_t bytes_each, std::int64_t slices) {
  constexpr std::int64_t alignment = 128;  // processors fetch cache lines in pairs
  bytes_each = (bytes_each + alignment - 1) / alignment * alignment;
  return {program().allocate(product({bytes_each, slices})), bytes_each};
}

Buffer CpuLowering::saved(TensorId id) {
  if (!dropped_.contains(id)) return value(id);
  const Buffer again = allocate_like(id);
  dropped_[id](again);
  return again;
}

Step CpuLowering::step_of(const dnnl::primitive_desc_base& description,
                          const std::vector<Argument>& arguments) {
  std::vector<int> roles;
  std::vector<Buffer> uses;
  for (const auto& [role, buffer] : arguments) {
    if (!buffer) continue;
    roles.push_back(role);
    uses.push_back(buffer);
  }
  const Primitive primitive(description, roles);
  uses.push_back(program().allocate(primitive.scratch_bytes()));
  const auto run = [primitive, uses, addresses = std::vector<const void*>(roles.size())]() mutable {
    for (std::size_t i = 0; i < addresses.size(); ++i) addresses[i] = uses[i].data();
    primitive.run(addresses, uses.back().data());
  };
  return {.label = {.kernel = primitive.kernel()}, .uses = uses, .run = run};
}

void CpuLowering::emit_primitive(const dnnl::primitive_desc_base& description,
                                 const std::vector<Argument>& arguments) {
  const Step step = step_of(description, arguments);
  emit(step.label.kernel, step.uses, step.run);
}

Buffer CpuLowering::reordered(Buffer buffer, const Layout& from, const Layout& to, bool once) {
  if (from == to) return buffer;
  const Buffer copy = allocate(to);
  const Step step = step_of(reorder(from, to), {{DNNL_ARG_FROM, buffer}, {DNNL_ARG_TO, copy}});
  if (once) {
    emit_in(Phase::setup, step.label.kernel, step.uses, step.run);
  } else {
    emit_reorder(step.label.kernel, buffer.bytes() + copy.bytes(), step.uses, step.run);
  }
  return copy;
}

void CpuLowering::emit_addition(Precision precision, std::int64_t count, Buffer total, Buffer term,
                                std::int64_t terms) {
  const auto add = [=]<class T>(Thread thread) {
    const Range mine = thread.share(count, line_floats);
    for (std::int64_t i = 0; i < terms; ++i) {
      accumulate(term.data<T>() + i * count + mine.begin, mine.size(), total.data<T>() + mine.begin);
    }
  };
  emit("dnnsweep:add", {total, term}, parallel(count * terms, vectorised(precision, add)));
}

std::function<void()> CpuLowering::parallel(std::int64_t elements, Loop loop) {
  return [elements, loop = std::move(loop)] { run_loop(elements, loop); };
}

std::function<void()> CpuLowering::filling(Buffer buffer, float value) {
  const std::int64_t count = buffer.bytes() / 4;
  return parallel(count, vectorised<float>([=]<class T>(Thread thread) {
                    const Range mine = thread.share(count, line_floats);
                    T* values = buffer.data<T>();
#pragma omp simd
                    for (std::int64_t i = mine.begin; i < mine.end; ++i) values[i] = value;
                  }));
}

void CpuLowering::with_threads(int threads, const std::function<void()>& emit_steps) {
  if (threads == thread_count()) return emit_steps();
  const ThreadLimit planning(threads);
  const std::size_t first = program().step_count();
  emit_steps();
  for (Step& step : program().steps_from(first)) {
    step.run = [threads, run = std::move(step.run)] {
      const ThreadLimit running(threads);
      run();
    };
  }
}

Backward CpuLowering::lower_node(const Node& node) {
  const Cost cost = forward_cost(graph(), node);  // which counts a key/value cache that is no tensor
  std::int64_t elements = std::max(graph()[node.output].size(), cost.bytes / 4);
  for (const TensorId id : operands(node.op)) elements = std::max(elements, graph()[id].size());
  const int threads = threads_for(elements, cost.flops / 2);
  Backward backward;
  with_threads(threads, [&] {
    backward = std::visit([&](const auto& op) { return lower(*this, op, node.output); }, node.op);
  });
  if (!backward) return {};
  return [this, threads, backward] { with_threads(threads, backward); };
}

void CpuLowering::emit_seeding(TensorId id, Buffer buffer) {
  const Tensor& tensor = graph()[id];
  if (tensor.role != Role::indices) return set_value(id, parameters_.seeded(id, layout(id)));
  emit_in(Phase::setup, "dnnsweep:seed", {buffer}, [&tensor, buffer, seed = settings().seed] {
    fill_indices(tensor, seed, 0, std::span(buffer.data<std::int32_t>(), tensor.size()));
  });
}

void CpuLowering::emit_sum(TensorId id, Buffer total, Buffer term) {
  emit_addition(settings().precision, graph()[id].size(), total, term);
}

void CpuLowering::emit_largest_magnitude(TensorId id, Buffer result) {
  emit_largest_magnitude(value(id), graph()[id].size(), result);
}

void CpuLowering::emit_largest_magnitude(Buffer values, std::int64_t size, Buffer result) {
  const Scratchpad of_threads = allocate_scratchpad(sizeof(float));
  emit_loop("dnnsweep:largest_magnitude", size, {values, of_threads.buffer, result},
            [=]<class T>(Thread thread) {
              const Range mine = thread.share(size, line_floats);
              const T* x = values.data<T>();
              float largest = 0;
#pragma omp simd reduction(max : largest)
              for (std::int64_t i = mine.begin; i < mine.end; ++i) {
                const float magnitude = std::abs(load(x[i]));
                largest = largest > magnitude ? largest : magnitude;
              }
              *of_threads.of<float>(thread.index) = largest;
              thread.barrier();
              if (thread.index > 0) return;
              for (int other = 1; other < thread.count; ++other)
                largest = std::max(largest, *of_threads.of<float>(other));
              *result.data<float>() = largest;
            });
}

}  // namespace dnnsweep::onednn
