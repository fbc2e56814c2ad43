// The client of the worker protocol.
#pragma once

#include <memory>

#include "backends/worker/protocol.hpp"
#include "suite/io/quantity.hpp"
#include "suite/workers/backend_program.hpp"

namespace dnnsweep {

/// A request's wall-clock time, measured in this program.
struct RoundTrip {
  Seconds time{};
  bool suspended = false;  // this program or the worker was stopped meanwhile
};

/// Each call is one request; LoadedModel and Backend say what they mean. Any of them throws CaseError with
/// the worker's own status, or with `timeout`, `crashed` or `failed`. The worker must then be replaced.
class Worker {
 public:
  /// Starts the process and asks it to describe itself. The process ends with this object or this program.
  Worker(const BackendProgram& program, const Placement& placement, Seconds timeout);
  ~Worker();

  const Description& description() const;

  /// Any request that is unanswered by then ends as a `timeout`.
  void set_deadline(std::chrono::steady_clock::time_point time);

  RoundTrip last_round_trip() const;

  /// A graph that needs a feature that the worker does not list is `unsupported`, and is not sent.
  Loaded load(const Graph& graph, const LoadOptions& options = {});
  void unload();
  Sample run(std::int64_t steps);
  Reading loss();
  Reading gradient_norm();
  std::vector<float> read(TensorId tensor, Part part);
  std::vector<KernelTime> profile(std::int64_t steps);
  Ceilings ceilings(Precision precision);

 private:
  class Connection;
  std::unique_ptr<Connection> connection_;
};

}  // namespace dnnsweep
