// The autotuner: chooses among the kernels that a library offers for a problem. A problem is timed when a run
// first meets it, and later cases and rounds reuse the choice.
#pragma once

#include <map>
#include <optional>

#include "backends/cudnn/device.hpp"

namespace dnnsweep::cudnn {

using Addresses = std::vector<void*>;

/// A library call that lacks only its addresses. Layers of one shape share it.
struct Plan {
  std::string kernel;
  Index workspace_bytes = 0;
  std::function<Task(const Addresses& operands, void* workspace)> bind;
  std::int64_t rank = 0;  // the tuner sets it to the candidate's index
};

struct Candidate {
  std::function<Plan()> build;  // throws a CaseError if the library refuses after all
  bool compiles = false;        // which takes about a second
};

struct Problem {
  std::string key;                   // the same only for the same problem
  std::vector<Index> operand_bytes;  // 0 for one that is absent
  /// Fills the operands of a trial that must not be random, such as arrays of pointers.
  std::function<void(const Addresses& operands)> prepare = {};
  bool needs_trial = false;  // even where nothing is compared, so that a refused call can still fall back
};

/// What a worker keeps from case to case, by the precision and the key of a problem.
struct TuningCache {
  /// The plans that were built for a problem.
  struct Built {
    std::optional<Plan> first;  // the first candidate that works
    std::optional<Plan> chosen;
    std::optional<std::string> refusal;  // if no candidate works
  };
  std::map<std::string, Built> built;
  Choices choices;
};

enum class Tuning {
  timed,                  // the fastest candidate
  untimed,                // the library's first candidate
  within_untimed_memory,  // the fastest if its workspace is no larger than the first one's, and else the
                          // first
};

/// Serves one load.
class Tuner {
 public:
  /// The choices of the case's earlier round, in `options`, take precedence over the cache's.
  Tuner(Device& device, TuningCache& cache, Precision precision, const LoadOptions& options);

  /// Starts a build of the model.
  void set_mode(Tuning mode);
  /// Whether the case's earlier round was built within_untimed_memory.
  bool lacked_memory_before() const;
  using Candidates = std::function<std::vector<Candidate>()>;
  /// `list` returns the candidates in the library's order of preference. The result is empty if none works.
  std::optional<Plan> choose(const Problem& problem, const Candidates& list);

  /// The library's last error message for the most recent problem.
  const std::string& refusal() const { return refusal_; }
  /// The choices of this case, for its later rounds.
  std::string choices() const;
  const Choices& new_choices() const { return new_choices_; }

 private:
  std::optional<std::int64_t> known_choice(const std::string& key) const;
  std::optional<Plan> chosen(const std::string& key, const Problem& problem, const Candidates& list);
  std::optional<Plan> first(const std::string& key, const Problem& problem, const Candidates& list);
  std::vector<Candidate> listed(const Candidates& list);
  std::optional<Plan> build(const Problem& problem, const std::vector<Candidate>& candidates,
                            std::int64_t rank);
  std::optional<Plan> fastest(const Problem& problem, const std::vector<Candidate>& candidates);
  std::vector<DeviceMemory> random_operands(const Problem& problem) const;
  /// Whether the action succeeded.
  bool attempt(const std::function<void()>& action);

  Device& device_;
  TuningCache& cache_;
  Precision precision_;
  Tuning mode_ = Tuning::timed;
  Choices earlier_choices_, choices_, new_choices_;
  std::string refusal_;
  bool out_of_memory_ = false;  // whether a candidate for the most recent problem lacked memory
};

}  // namespace dnnsweep::cudnn
