// A model compiled to a flat list of steps over planned buffers. Running it allocates nothing.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backends/worker/protocol.hpp"

namespace dnnsweep {

/// A handle to memory that gets its address once the whole program is planned. A default one is null.
class Buffer {
 public:
  Buffer() = default;

  explicit operator bool() const { return slot_ != nullptr; }
  std::int64_t bytes() const { return bytes_; }
  /// A sub-range. A step that uses it extends the lifetime of the entire allocation.
  Buffer slice(std::int64_t offset_bytes, std::int64_t bytes) const {
    return {slot_, offset_ + offset_bytes, bytes};
  }

  /// For use while a step runs.
  template <class T = void>
  T* data() const {
    return slot_ ? reinterpret_cast<T*>(slot_->address + offset_) : nullptr;
  }

  bool operator==(const Buffer&) const = default;

 private:
  friend class Program;
  struct Slot {
    std::size_t index = 0;
    std::int64_t bytes = 0;
    bool kept = false;
    std::byte* address = nullptr;
  };
  Buffer(Slot* slot, std::int64_t offset, std::int64_t bytes) : slot_(slot), offset_(offset), bytes_(bytes) {}

  Slot* slot_ = nullptr;
  std::int64_t offset_ = 0;
  std::int64_t bytes_ = 0;
};

/// When a step runs.
enum class Phase {
  setup,    // once, after loading: seeding, prepacking, a decoder's prefill
  compute,  // in every timed step, and in the gradient pass
  update,   // in every timed step, but not in the gradient pass
  feed,     // like `update`: the copy of a batch from the host
  reduce,   // like `compute`: an all-reduce, or the wait for one
  probe,    // in the gradient pass alone
  loss,     // outside training, when the loss is asked for
};

enum class Pass { setup, gradient, loss, step, without_feed, feed, without_reductions, reductions };
inline constexpr std::size_t pass_count = 8;
Pass pass_of(Portion portion);

struct Step {
  Phase phase = Phase::compute;
  KernelTime label = {};          // its profile entry, without the time
  std::vector<Buffer> uses = {};  // every buffer that it reads or writes; null ones are ignored
  std::function<void()> run = {};
};

/// A buffer lives from the first step that uses it to the last, and holds garbage before the first. One that
/// is used both in setup and later is never reused, so weights and state persist from step to step.
class Program {
 public:
  Program() = default;
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Buffer allocate(std::int64_t bytes);
  /// Lets the host read the buffer after a pass.
  void keep(Buffer buffer) { buffer.slot_->kept = true; }
  void emit(Step step) { steps_.push_back(std::move(step)); }
  std::size_t step_count() const { return steps_.size(); }
  /// The steps that were emitted after step_count() returned `first`.
  std::span<Step> steps_from(std::size_t first) { return std::span(steps_).subspan(first); }
  /// Declares that those steps may run at the same time, so that none of their buffers share memory.
  void overlap_from(std::size_t first);

  /// Places the buffers, once all steps are emitted, and returns the size of the arena that they need.
  std::int64_t plan();
  void bind(void* arena);

  const std::vector<const Step*>& steps(Pass pass) const {
    return passes_.at(static_cast<std::size_t>(pass));
  }
  void run(Pass pass) const {
    for (const Step* step : steps(pass)) step->run();
  }
  /// The names of the timed step's kernels.
  std::vector<std::string> kernels() const;

 private:
  std::deque<Buffer::Slot> slots_;
  std::vector<Step> steps_;
  std::vector<std::int64_t> offsets_;
  std::array<std::vector<const Step*>, pass_count> passes_;
};

}  // namespace dnnsweep
