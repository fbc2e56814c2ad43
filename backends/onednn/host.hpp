// The processor, its memory, and the oneDNN that was loaded.
#pragma once

#include <dnnl.hpp>

#include "backends/worker/protocol.hpp"

namespace dnnsweep::onednn {

/// Flushes denormals, in this thread and those that it starts, and has malloc keep what oneDNN frees.
void prepare_process();

/// Starts the threads. The backend is unavailable if they, or the library, are not those that were asked for.
Description describe_host(const Placement& placement);

/// Whether oneDNN may use this instruction set here.
bool has_isa(dnnl::cpu_isa isa);

/// Throws `unsupported` where oneDNN cannot compute in a precision. Otherwise returns the notes for the row's
/// message.
std::vector<std::string> require_precision(Precision precision);

/// The precision of all that a case does not quantise: for a quantised one bf16, or fp32 without native bf16.
Precision float_precision(Precision precision);

/// Untouched memory in huge pages. A page lands on the NUMA node of the thread that first writes to it.
class Pages {
 public:
  explicit Pages(std::int64_t bytes);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  void* data() const { return data_; }

 private:
  std::size_t mapped_bytes_;
  void* mapping_;
  void* data_;
};

}  // namespace dnnsweep::onednn
