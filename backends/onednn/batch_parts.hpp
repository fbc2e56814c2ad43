// Runs a primitive on parts of a batch of sequences, one part on each thread.
#pragma once

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {

/// An argument with a slice for each part. Slices of no bytes mean that all parts share the buffer.
struct PartArgument {
  int role = 0;
  Scratchpad slices;
};

/// Parts of equal size, of which the last may end in sequences of zeros. A single part is the batch itself,
/// and its primitives use oneDNN's threading.
class BatchParts {
 public:
  BatchParts(CpuLowering& cpu, std::int64_t batch, std::int64_t most_parts)
      : cpu_(&cpu), batch_(batch), size_((batch + most_parts - 1) / most_parts) {}

  std::int64_t count() const { return (batch_ + size_ - 1) / size_; }
  /// The sequences in each.
  std::int64_t size() const { return size_; }

  Scratchpad allocate(const Layout& of_part) const;
  /// Regroups [length, batch, width] into parts, each with the layout `of_part`.
  Scratchpad split(Buffer sequences, const Layout& of_part) const;
  /// The reverse. With one part, `parts` must be `sequences`.
  void join(const Scratchpad& parts, const Layout& of_part, Buffer sequences) const;

  /// fp32 zeros for each part to add to.
  Scratchpad zeros(const Layout& layout) const;
  /// Adds those up in order.
  Buffer total(const Scratchpad& terms) const;

  void emit(const dnnl::primitive_desc& description, const std::vector<PartArgument>& arguments) const;

 private:
  void emit_for_each(std::string kernel, std::vector<Buffer> uses,
                     const std::function<void(std::int64_t part)>& run) const;
  void emit_copies(const Scratchpad& parts, const Layout& of_part, Buffer sequences, bool joining) const;

  CpuLowering* cpu_;
  std::int64_t batch_;
  std::int64_t size_;
};

}  // namespace dnnsweep::onednn
