#include "backends/onednn/channels.hpp"

namespace dnnsweep::onednn {
namespace {

/// Copies the sources into the joined tensor or, if `splitting`, out of it.
void emit_copies(CpuLowering& cpu, const Channels& channels, const std::vector<Buffer>& sources,
                 Buffer joined, bool splitting) {
  cpu.emit_loop(
      "dnnsweep:concat", channels.elements(), sources + std::vector{joined}, [=]<class T>(Thread thread) {
        channels.walk(thread, [&](Run run) {
          T* in_source = sources[run.source].data<T>() + run.in_source;
          T* in_joined = joined.data<T>() + run.in_joined;
          std::copy_n(splitting ? in_joined : in_source, run.size, splitting ? in_source : in_joined);
        });
      });
}

}  // namespace

template <>
Backward lower(CpuLowering& cpu, const Concat& op, TensorId out) {
  const Channels channels(cpu, op.inputs);
  emit_copies(cpu, channels, values_of(cpu, op.inputs), cpu.value(out), false);

  return [=, &cpu] {
    std::vector<Buffer> terms;
    terms.reserve(op.inputs.size());
    for (const TensorId input : op.inputs) terms.push_back(cpu.allocate_like(input));
    emit_copies(cpu, channels, terms, cpu.gradient(out), true);
    for (std::size_t source = 0; source < terms.size(); ++source)
      cpu.add_gradient(op.inputs[source], terms[source]);
  };
}

}  // namespace dnnsweep::onednn
