// Fault injection for tests: the comma-separated words of DNNSWEEP_MOCK.
#pragma once

#include <cstddef>
#include <optional>

namespace dnnsweep::mock {

struct Switches {
  // What a real device may refuse.
  bool no_capture = false;
  bool no_engines = false;        // only the fallback list has engines, and only for single operations
  bool no_plans = false;          // all engines are listed, but only those can be planned
  bool no_epilogues = false;      // cuBLASLt finds algorithms for plain matmuls alone
  bool no_pointers = false;       // nor any for arrays of pointers
  bool no_batches = false;        // nor any for a batch of either kind
  bool refused_pointers = false;  // it finds one for arrays of pointers, and then refuses the call
  bool no_persistent = false;     // recurrent algorithms
  bool no_kernel_image = false;   // our own kernels were compiled for another card
  std::size_t memory_bytes = std::size_t{4} << 30;
  std::optional<std::size_t> cudnn_version = {};  // what cudnnGetVersion() returns, such as 91002
  bool sm_100 = false;                            // the device reports that compute capability, and not 9.0
  int cards = 1;

  // If set, a second engine or algorithm follows the first, and takes this many times as long.
  std::optional<double> second_cost = {};
  std::size_t second_workspace_bytes =
      0;                       // that the second algorithm of a matmul needs beyond the first one's
  double persistent_cost = 1;  // of a persistent recurrent forward pass, relative to the standard one

  bool h100 = false;  // engines and plans come from the real cuDNN, for a description of an H100
  bool dry = false;   // calls are checked but their work is dropped, so that a model of any size loads

  // Bugs that a backend could have, injected at the API boundary to show that the tests detect them.
  bool swap_transpose = false;    // of a square first operand
  bool swap_gates = false;        // the first two of a cell
  bool stale_gradient = false;    // a cell's weight gradient is zeroed before the first pass only
  bool stale_mask = false;        // a ReLU's mask is not written
  bool early_read = false;        // a wait for another stream returns before that stream's work is done
  bool no_reduction = false;      // NCCL leaves its buffers as they are
  bool mean_reduction = false;    // NCCL averages
  bool skip_last_bucket = false;  // the last group of all-reduces before a wait is dropped
};

/// Ends the process on a word that it does not know.
const Switches& switches();

}  // namespace dnnsweep::mock
