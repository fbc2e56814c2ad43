// The ranks of a launched worker. Only the plugin in backends/mpi links MPI, so a worker of one rank never
// loads it, and runs where there is none.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace dnnsweep {

/// All ranks must make the same calls in the same order.
class Communicator {
 public:
  virtual ~Communicator() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  /// Such as "MPICH 5.0.2".
  virtual std::string library() const = 0;

  /// Returns rank 0's bytes. A rank that waits here or in gather() sleeps, so that it disturbs no other work.
  virtual std::string broadcast(std::string bytes) = 0;
  /// Returns every rank's bytes to rank 0, and nothing to the others.
  virtual std::vector<std::string> gather(const std::string& bytes) = 0;
  virtual void barrier() = 0;

  /// Starts an all-reduce in place, which proceeds in the background after those that were started earlier.
  virtual void start_sum(std::span<float> values) = 0;
  /// Waits for the oldest all-reduce that has not been waited for.
  virtual void wait_for_sum() = 0;

  /// Must be the last call.
  virtual void finalise() = 0;
};

/// Why this installation has no MPI, with the remedy; empty if it has.
std::string why_no_mpi();

/// The first call loads the plugin and initialises MPI. Throws with the cause if it cannot.
Communicator& communicator();

}  // namespace dnnsweep
