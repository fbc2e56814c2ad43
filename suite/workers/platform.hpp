// A backend with a placement on cores or a device.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "suite/results/platform_key.hpp"
#include "suite/sweep/config.hpp"
#include "suite/workers/worker.hpp"

namespace dnnsweep {

inline constexpr std::array native_backends{"onednn", "cudnn"};

struct Platform {
  BackendProgram program;
  Placement placement;
  Description description = {};
  /// Set if the worker failed its `describe` request. Every case then ends with this error.
  std::optional<CaseError> fault = {};
  /// Warnings to show before measuring.
  std::vector<std::string> warnings = {};

  /// The `threads` column, which applies only to a CPU.
  std::optional<std::int64_t> threads() const {
    return description.cpu ? std::optional(placement.threads) : std::nullopt;
  }
  /// The `device_id` column: "cpu 0-3,8", or the worker's own id for a device.
  std::string device_id() const;
  /// The key of the rows and profiles that are measured on it.
  PlatformKey key() const { return {program.label, threads(), description.device}; }
  std::string name() const { return key().name(); }
  /// The memory that is available to a model now, if known.
  std::optional<std::int64_t> memory_bytes() const;
  /// Why it cannot run here; empty if it can.
  std::string why_unavailable() const { return fault ? fault->what() : description.unavailable; }
  std::string obstacle() const { return why_unavailable(); }
};

/// Starts a worker and asks for its description.
Platform probe(const BackendProgram& program, const Placement& placement, Seconds timeout);

/// The config's backends, those on a CPU once for each of its thread counts; its cases are ignored. Without
/// backends: every native one that finds its device. Throws InputError for a backend that is unknown, is
/// named twice or says that it cannot run here, and if there is none.
/// Those on a CPU get cores that no other run uses, as far as there are any.
std::vector<Platform> find_platforms(const Config& config);

/// The same for a command that will run nothing, and so claims no cores.
std::vector<Platform> list_platforms(const Config& config);

/// Moves the platforms to free cores, or to `named` ones, and claims those. All start with the same CPU.
void move_to_free_cores(std::span<Platform> platforms, const std::vector<int>& named);

}  // namespace dnnsweep
