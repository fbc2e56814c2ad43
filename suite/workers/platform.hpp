// A backend with a placement: what the `backend`, `device` and `threads` columns name.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "suite/sweep/config.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {

inline constexpr std::array native_backends{"onednn", "cudnn"};

struct Platform {
  BackendProgram program;
  Placement placement;
  Description description = {};
  /// Set if the worker could not even describe itself. Every case then ends this way.
  std::optional<CaseError> fault = {};
  /// What the user should know before it is measured.
  std::vector<std::string> warnings = {};

  /// The `threads` column, which applies only to a CPU.
  std::optional<std::int64_t> threads() const {
    return description.cpu ? std::optional(placement.threads) : std::nullopt;
  }
  /// The `device_id` column: "cpu 0-3,8", or the worker's own id for a device.
  std::string device_id() const;
  /// "onednn (2 threads)", or "cudnn".
  std::string name() const;
  /// What a model may take now, where that is known.
  std::optional<std::int64_t> memory_bytes() const;
  /// Why it cannot run here; empty if it can.
  std::string obstacle() const { return fault ? fault->what() : description.unavailable; }
};

/// Starts the backend to hear its description.
Platform probe(const BackendProgram& program, const Placement& placement, Seconds timeout);

/// The config's backends, those on a CPU once for each of its thread counts; its cases play no part. Without
/// backends: every native one that finds its device. Throws InputError for a backend that is unknown, is
/// named twice or says that it cannot run here, and if there is none.
/// Those on a CPU get cores that no other run uses, as far as there are any.
std::vector<Platform> find_platforms(const Config& config);

/// The same for a command that will run nothing, and so claims no cores.
std::vector<Platform> list_platforms(const Config& config);

/// Moves the platforms to free cores, or to `named` ones, and claims those. All start with the same CPU.
void move_to_free_cores(std::span<Platform> platforms, const std::vector<int>& named);

/// Lends a platform's workers to one case at a time: a new one each time, unless it is `reusable`.
class WorkerPool {
 public:
  using Time = std::chrono::steady_clock::time_point;

  WorkerPool(const Platform& platform, Seconds timeout, Time give_up_at = Time::max())
      : platform_(&platform), timeout_(timeout), give_up_at_(give_up_at) {}

  /// Afterwards no worker of this supply holds a model. Passes on any CaseError, having ended the worker.
  /// A worker that describes another device or library than the platform's first one did is `failed`.
  void with_worker(const std::function<void(Worker&)>& task);
  /// The next task gets a new worker.
  void retire() { idle_.reset(); }

 private:
  const Platform* platform_;
  Seconds timeout_;
  Time give_up_at_;
  std::unique_ptr<Worker> idle_;
};

}  // namespace dnnsweep
