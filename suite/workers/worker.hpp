// A backend's worker process, seen from the suite.
#pragma once

#include <filesystem>
#include <memory>

#include "backends/worker/protocol.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {

struct BackendProgram {
  std::string label;  // the `backend` column
  std::filesystem::path path;
  std::filesystem::path library = {};  // the user's own oneDNN or cuDNN, for the program to run on
};

/// A request as the suite saw it.
struct RoundTrip {
  Seconds time{};
  bool suspended = false;  // this program or the worker was stopped meanwhile
};

/// NAME is dnnsweep-backend-NAME, beside this program or on PATH; LABEL=PATH is any program, or a build of
/// oneDNN or cuDNN for our worker to run on. Throws InputError.
BackendProgram find_backend(const std::string& name_or_path);

/// The NAME of every dnnsweep-backend-NAME beside this program or on PATH, sorted.
std::vector<std::string> installed_backends();

/// Each call is one request; LoadedModel and Backend say what they mean. Any of them throws CaseError with
/// the worker's own status, or with `timeout`, `crashed` or `failed`. The worker must then be replaced.
class Worker {
 public:
  /// Starts the process and asks it to describe itself. It dies with this object, and with this program.
  Worker(const BackendProgram& program, const Placement& placement, Seconds timeout);
  ~Worker();

  const Description& description() const;

  /// Any request that is unanswered by then ends as a `timeout`.
  void give_up_at(std::chrono::steady_clock::time_point time);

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
