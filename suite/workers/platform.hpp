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

/// How a platform runs the cases that have several ranks.
struct RankOptions {
  std::string launcher = {};
  int hosts = 1;
  std::vector<int> cores = {};            // those that the user named
  std::vector<std::string> devices = {};  // those that the user listed, if there are several
  bool divides_threads = false;           // the user gave no thread count, so the ranks share out the default
  bool may_share_cores = false;           // nothing is timed
};

/// A platform's part in a run on several cards.
enum class CardRole {
  none,
  one_of_several,  // each case runs on one of the cards
  each,            // each case runs on every card
};

struct Platform {
  BackendProgram program;
  Placement placement;
  Description description = {};
  /// Set if the worker failed its `describe` request. Every case then ends with this error.
  std::optional<CaseError> fault = {};
  /// Warnings to show before measuring.
  std::vector<std::string> warnings = {};

  RankOptions rank_options = {};
  CardRole card_role = CardRole::none;
  int card_index = 0;  // among the run's cards

  /// Of each rank.
  std::int64_t thread_count(std::int64_t ranks) const;
  /// The `threads` column, which applies only to a CPU.
  std::optional<std::int64_t> threads(std::int64_t ranks = 1) const {
    return description.cpu ? std::optional(thread_count(ranks)) : std::nullopt;
  }
  /// The threads of each rank that must fit the CPU quota. A GPU's rank keeps one busy with launching
  /// kernels.
  std::int64_t timed_threads(std::int64_t ranks) const {
    return rank_options.may_share_cores ? 0 : threads(ranks).value_or(1);
  }
  /// A case of several ranks uses several cards, so it belongs to the first one's platform alone.
  bool takes(const Case& spec) const { return card_index == 0 || !spec.settings().data_parallel(); }
  /// The `device_id` column: "cpu 0-3,8", or the worker's own id for a device.
  std::string device_id() const;
  /// The key of the rows and profiles that are measured on it.
  PlatformKey key(std::int64_t ranks = 1) const {
    const bool by_card = card_role == CardRole::each && ranks == 1;
    return {program.label, threads(ranks), description.device, by_card ? device_id() : ""};
  }
  std::string name(std::int64_t ranks = 1) const { return key(ranks).name(); }
  /// The memory that is available to a model now, if known.
  std::optional<std::int64_t> memory_bytes() const;
  /// Why it cannot run here; empty if it can.
  std::string why_unavailable() const { return fault ? fault->what() : description.unavailable; }
};

/// Starts a worker and asks for its description.
Platform probe(const BackendProgram& program, const Placement& placement, Seconds timeout);

/// The config's backends, those on a CPU once for each of its thread counts, and the others once for each
/// of its devices. Without backends: every native one that finds its device, and `torch`, as the config needs
/// them. Throws InputError for a backend that is unknown, is named twice or says that it cannot run here, and
/// if there is none.
/// Those on a CPU get cores that no other run uses, as far as there are any.
std::vector<Platform> find_platforms(const Config& config);

/// The same for a command that will run nothing, and so claims no cores.
std::vector<Platform> list_platforms(const Config& config);

/// Moves the platforms to free cores, or to `named` ones, and claims those. All start with the same CPU.
void move_to_free_cores(std::span<Platform> platforms, const std::vector<int>& named);

}  // namespace dnnsweep
