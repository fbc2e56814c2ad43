// The client of the worker protocol.
#pragma once

#include <memory>

#include "backends/worker/protocol.hpp"
#include "suite/io/quantity.hpp"
#include "suite/workers/backend_program.hpp"
#include "suite/workers/launch.hpp"

namespace dnnsweep {

/// A request's wall-clock time, measured in this program.
struct RoundTrip {
  Seconds time{};
  bool suspended = false;  // this program or the worker was stopped meanwhile
};

/// Where the ranks of a worker run.
struct RankPlaces {
  std::int64_t hosts = 1;
  std::int64_t most_on_a_host = 1;
  std::string device_id = {};  // the ranks' cards, or the CPUs of rank 0's host
  std::string shared = {};     // a core or a card that two ranks have; empty if there is none
};

/// Each call is one request; LoadedModel and Backend say what they mean. Any of them throws CaseError with
/// the worker's own status, or with `timeout`, `crashed` or `failed`. The worker must then be replaced.
class Worker {
 public:
  /// Starts the process and asks it to describe itself. The process ends with this object or this program.
  Worker(const BackendProgram& program, const Placement& placement, Seconds timeout);
  /// Starts one process for each rank. Each request goes to all, and their replies are combined.
  Worker(const BackendProgram& program, const Launch& launch, Seconds timeout);
  ~Worker();

  /// Of rank 0.
  const Description& description() const;
  /// Absent for one rank.
  const std::optional<RankPlaces>& places() const;

  /// Any request that is unanswered by then ends as a `timeout`.
  void set_deadline(std::chrono::steady_clock::time_point time);

  RoundTrip last_round_trip() const;

  /// The next load tells the worker these choices, and every load adds those that it timed. No other worker
  /// may add to them while this one lives.
  void share_choices(std::shared_ptr<Choices> choices);

  /// A graph that needs a feature that the worker does not list is `unsupported`, and is not sent. Several
  /// ranks all get the kernel choices of rank 0, and then join.
  Loaded load(const Graph& graph, const LoadOptions& options = {});
  /// The work of a graph that has a ModelSource. The worker allocates no weights where it can avoid that.
  Loaded count(const Graph& graph, const LoadOptions& options = {});
  void unload();
  Sample run(std::int64_t steps, Portion portion = Portion::step);
  /// One for each rank.
  std::vector<std::string> weights_digests();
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
