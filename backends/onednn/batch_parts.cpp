#include "backends/onednn/batch_parts.hpp"

namespace dnnsweep::onednn {

Scratchpad BatchParts::allocate(const Layout& of_part) const {
  return cpu_->allocate_scratchpad(bytes_of(of_part), count());
}

Scratchpad BatchParts::split(Buffer sequences, const Layout& of_part) const {
  if (count() == 1) return {sequences};
  const Scratchpad parts = allocate(of_part);
  emit_copies(parts, of_part, sequences, false);
  return parts;
}

void BatchParts::join(const Scratchpad& parts, const Layout& of_part, Buffer sequences) const {
  if (count() > 1) emit_copies(parts, of_part, sequences, true);
}

Scratchpad BatchParts::zeros(const Layout& layout) const {
  const Scratchpad terms{cpu_->program().allocate(product({bytes_of(layout), count()})), bytes_of(layout)};
  cpu_->emit("dnnsweep:zero", {terms.buffer}, CpuLowering::filling(terms.buffer, 0));
  return terms;
}

Buffer BatchParts::total(const Scratchpad& terms) const {
  const std::int64_t bytes = terms.bytes_each;
  const Buffer first = terms.buffer.slice(0, bytes);
  if (const std::int64_t others = count() - 1; others > 0)
    cpu_->emit_addition(Precision::fp32, bytes / 4, first, terms.buffer.slice(bytes, others * bytes), others);
  return first;
}

void BatchParts::emit(const dnnl::primitive_desc& description,
                      const std::vector<PartArgument>& arguments) const {
  std::vector<Argument> unsplit;
  std::vector<int> roles;
  std::vector<Buffer> uses;
  std::vector<Scratchpad> slices;
  for (const auto& [role, each] : arguments) {
    if (!each.buffer) continue;
    unsplit.push_back({role, each.buffer});
    roles.push_back(role);
    uses.push_back(each.buffer);
    slices.push_back(each);
  }
  if (count() == 1) return cpu_->emit_primitive(description, unsplit);
  const OneThread one_thread;
  const Primitive primitive(description, roles);
  const Scratchpad scratch = cpu_->allocate_scratchpad(primitive.scratch_bytes(), count());
  uses.push_back(scratch.buffer);
  emit_for_each(primitive.kernel() + ":parts", uses, [=](std::int64_t part) {
    std::array<const void*, 16> addresses{};
    for (std::size_t i = 0; i < slices.size(); ++i) addresses.at(i) = slices[i].of(part);
    primitive.run(std::span(addresses).first(slices.size()), scratch.of(part));
  });
}

// A part stays on one thread from step to step, so that its data stay in that core's cache.
void BatchParts::emit_for_each(std::string kernel, std::vector<Buffer> uses,
                               const std::function<void(std::int64_t)>& run) const {
  cpu_->emit(std::move(kernel), std::move(uses), CpuLowering::parallel([run, parts = count()](Thread thread) {
               const Range mine = thread.share(parts);
               for (std::int64_t part = mine.begin; part < mine.end; ++part) run(part);
             }));
}

void BatchParts::emit_copies(const Scratchpad& parts, const Layout& of_part, Buffer sequences,
                             bool joining) const {
  const std::int64_t length = of_part.get_dims()[0];
  const std::int64_t row_bytes = bytes_of(of_part) / length / size_;
  const auto copy = [=, batch = batch_, size = size_](std::int64_t part) {
    const std::int64_t bytes = std::min(size, batch - part * size) * row_bytes;
    for (std::int64_t position = 0; position < length; ++position) {
      std::byte* joined = sequences.data<std::byte>() + (position * batch + part * size) * row_bytes;
      std::byte* apart = parts.of(part) + position * size * row_bytes;
      std::copy_n(joining ? apart : joined, bytes, joining ? joined : apart);
      if (!joining) std::fill(apart + bytes, apart + size * row_bytes, std::byte{});
    }
  };
  emit_for_each(joining ? "dnnsweep:join_batch" : "dnnsweep:split_batch", {parts.buffer, sequences}, copy);
}

}  // namespace dnnsweep::onednn
