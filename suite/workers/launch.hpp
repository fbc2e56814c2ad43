// Starting the ranks of a worker. The launcher runs `dnnsweep-rank ORDERS WORKER` once for each rank. That
// program finds its rank, takes its cores and its card, and becomes the worker.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/worker/protocol.hpp"
#include "suite/io/descriptor.hpp"
#include "suite/workers/backend_program.hpp"
#include "suite/workers/path_remover.hpp"

namespace dnnsweep {

/// How the ranks of a case are to be started and placed.
struct Launch {
  std::int64_t ranks = 1;
  std::string launcher = {};              // a shell command with {ranks}; empty: MPI's own, on this host
  std::int64_t threads = 1;               // of each rank
  std::vector<int> cores = {};            // that a host's ranks share out; empty: those that they may use
  std::vector<std::string> devices = {};  // of a host's ranks, in order
  bool may_share_cores = false;
  std::int64_t timed_threads = 0;  // of each rank, which must fit its host's CPU quota
};

/// Where the ranks meet the suite and each other: a socket in a private folder, and the path for a file. Both
/// are removed with this object, or when this program ends.
class Rendezvous {
 public:
  explicit Rendezvous(const Launch& launch);

  /// The launcher's command line.
  std::vector<std::string> command(const BackendProgram& program) const;
  Descriptor take_listener() { return std::move(listener_); }
  /// Once the ranks have started, so that nothing else can connect.
  void remove_socket() const;

 private:
  Launch launch_;
  std::filesystem::path folder_;
  std::filesystem::path file_;
  PathRemover remover_;
  Descriptor listener_;
};

/// The work of `dnnsweep-rank`. Throws with the cause if it cannot become the worker.
[[noreturn]] void become_rank(const std::string& orders, const std::string& worker);

}  // namespace dnnsweep
