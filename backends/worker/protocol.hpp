// The messages between the suite and a worker. docs/backends.md describes the JSON lines that carry them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "models/graph/checksum.hpp"
#include "models/graph/features.hpp"
#include "models/graph/graph.hpp"

namespace dnnsweep {

inline constexpr int protocol_version = 1;

/// The worker's end of a stream socket. Standard output is left to the libraries, which print to it.
inline constexpr int protocol_descriptor = 3;

/// How a case ended. A worker reports `out_of_memory`, `unsupported` and `failed`; the suite detects the
/// others.
enum class Status { ok, out_of_memory, unsupported, diverged, timeout, crashed, failed };
constexpr auto names(Status) {
  return name_list("ok", "out_of_memory", "unsupported", "diverged", "timeout", "crashed", "failed");
}
/// `ok`, `out_of_memory` and `unsupported` are valid results, not failures.
constexpr bool is_failure(Status status) { return status >= Status::diverged; }

/// Ends a case, but not the sweep.
struct CaseError : std::runtime_error {
  CaseError(Status how, const std::string& message) : std::runtime_error(message), status(how) {}
  Status status;
};

/// Where a worker is to run. It comes with `describe`, the first request.
struct Placement {
  std::int64_t threads = 1;
  std::vector<int> cores = {};  // the logical CPU for each thread; empty: do not pin
  std::string device =
      {};                  // an index such as "1", or a framework's name such as "cuda:0"; empty: the default
  std::int64_t ranks = 1;  // only for a worker that `shards`; `cores` then has those of all ranks
};

/// What a rank that a launcher started finds in the variable DNNSWEEP_RANK.
struct RankSetup {
  std::int64_t rank = 0;
  std::int64_t ranks = 1;
  Placement placement = {};  // it replaces that of the `describe` request
  std::string host = {};
  int descriptor = -1;          // rank 0's socket to the suite
  std::string rendezvous = {};  // the path for a file that all ranks can open
};
inline constexpr const char* rank_variable = "DNNSWEEP_RANK";

enum class Support { native, emulated, unsupported };
constexpr auto names(Support) { return name_list("native", "emulated", "unsupported"); }

/// Whether a worker runs a precision on its device. A case may still be refused for its ops or sizes.
struct PrecisionSupport {
  Support support = Support::unsupported;
  std::string note = {};  // why it is not native, or its limits
};

struct Description {
  std::string unavailable = {};  // why the backend cannot run here; if set, the rest may be empty
  std::string device = {};       // the processor's or card's name
  bool cpu = true;               // whether `threads` applies, and the model lives in host memory
  std::string isa = {};          // the instruction set or compute capability in use
  std::string library = {};      // names, versions, commits and a digest of the files
  std::string driver = {};
  std::optional<std::int64_t> memory_bytes = {};        // of a device that has its own
  std::map<std::string, std::string> environment = {};  // the variables that are set and change speed
  bool reusable = false;          // slow to start, so one process may serve several cases of a round
  bool simulated = false;         // computes without the device: it may be checked, but never timed
  std::string device_id = {};     // a GPU's UUID
  std::string library_path = {};  // the main library's file, with links followed
  Features features = first_release_features();
  std::map<std::string, PrecisionSupport> precisions = {};  // by name; empty if the worker does not say
  std::optional<std::int64_t> device_count = {};            // of the cards that the worker sees
  bool shards = false;                      // one process computes all ranks, so it needs no launcher
  std::string ranks_unavailable = {};       // why it cannot run several ranks here, with the remedy
  Precision unquantised = Precision::bf16;  // of all that a quantised precision leaves in floats
  bool mock_clock = false;                  // a test's worker, whose times are made up; its rows say so
};

/// For each problem that autotuning has timed, such as a matmul of one shape, the candidate that won.
using Choices = std::map<std::string, std::int64_t>;

struct LoadOptions {
  std::optional<std::int64_t> host_memory_bytes = {};  // what a CPU backend may take
  bool inspect = false;        // keep every node's output and every gradient for `read`
  std::string choices = {};    // what an earlier round's load returned
  Choices known_choices = {};  // from the run's other workers; a worker keeps them for its later loads
  bool tune = true;            // false: nothing is timed, as the load only shows whether the case fits
};

/// The reply to `load`, and to `count`, where `memory_bytes` is a lower bound.
struct Loaded {
  std::optional<std::int64_t> memory_bytes = {};
  std::vector<std::string> kernels = {};    // in the order of the step; the row records their digest
  std::vector<std::string> notes = {};      // for the row's message: emulation, a fallback
  std::string choices = {};                 // kernel choices found by timing, to be kept in later rounds
  std::string collectives = {};             // from the reply to `join`
  Choices new_choices = {};                 // those that this load timed
  std::optional<std::int64_t> params = {};  // of a ModelSource, as far as the framework can count them
  std::optional<std::int64_t> step_flops = {};
};

/// What a `run` repeats. All but `step` serve to split a step's time.
enum class Portion { step, without_feed, feed, without_reductions, reductions };
constexpr auto names(Portion) {
  return name_list("step", "without_feed", "feed", "without_reductions", "reductions");
}

/// The device's sensor readings for the last run.
struct Sensors {
  std::optional<double> clock_mhz = {};
  std::optional<double> memory_clock_mhz = {};
  std::string throttling = {};
  std::optional<double> joules = {};  // of the whole run; absent where that was too short to resolve
};

struct Sample {
  double seconds = 0;  // of all the run's steps
  Sensors sensors = {};
};

/// The reply to `loss` or `gradient_norm`. The checksum comes with the norm in training, and with the loss
/// in the other modes.
struct Reading {
  double value = 0;
  Checksum checksum = {};
};

/// Which data of a tensor `read` returns, as fp32 in its logical row-major order.
enum class Part {
  value,     // of a parameter now, or of a node's output in the last pass
  gradient,  // of a parameter, unscaled, in the last `gradient_norm` pass
};
constexpr auto names(Part) { return name_list("value", "gradient"); }

enum class Direction { forward, backward, reorder, update, reduce, feed };
constexpr auto names(Direction) {
  return name_list("forward", "backward", "reorder", "update", "reduce", "feed");
}

/// One kernel of a profiled step.
struct KernelTime {
  std::optional<std::int64_t> node = {};  // an index into Graph::nodes; absent for work that several share
  Direction direction = Direction::forward;
  std::string kernel = {};
  double seconds = 0;                      // the mean for one step
  std::optional<std::int64_t> bytes = {};  // of a reorder, which the graph cannot count
  std::vector<std::string> benchdnn = {};  // a shell command that repeats each distinct call of oneDNN
};

/// The measured peak FLOP/s and memory bandwidth of the device.
struct Ceilings {
  double flops_per_s = 0;  // in large matmuls of one precision
  double bytes_per_s = 0;  // streaming through more memory than the caches hold
};

}  // namespace dnnsweep
