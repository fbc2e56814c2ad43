// The autotuner: chooses among the kernels that a library offers for a problem. The first round of a case
// times them, and later rounds reuse its choices.
#pragma once

#include <map>
#include <optional>

#include "backends/cudnn/device.hpp"

namespace dnnsweep::cudnn {

/// A later candidate must be faster by more than the noise of a short trial.
inline constexpr double winning_ratio = 0.98;

using Addresses = std::vector<void*>;

/// A library call that lacks only its addresses. Layers of one shape share it.
struct Plan {
  std::string kernel;
  Index workspace_bytes = 0;
  std::function<Task(const Addresses& operands, void* workspace)> bind;
};

struct Candidate {
  std::function<Plan()> build;  // throws a CaseError if the library refuses after all
  bool compiles = false;        // which takes about a second
};

struct Problem {
  std::string key;                   // the same only for the same problem
  std::vector<Index> operand_bytes;  // 0 for one that is absent
};

class Tuner {
 public:
  /// Trials run on random values of `type`. `choices` is empty, or what choices() gave in an earlier round.
  Tuner(Device& device, Type type, const std::string& choices);

  /// `list` returns the candidates in the library's order of preference. The result is empty if none works.
  std::optional<Plan> choose(const Problem& problem, const std::function<std::vector<Candidate>()>& list);
  /// Whether the plans run, one after the other. Some calls report an unsupported problem only when they run.
  bool accepts(const Problem& problem, const std::vector<Plan>& plans);

  /// The library's last error message for the most recent problem.
  const std::string& refusal() const { return refusal_; }
  std::string choices() const;
  /// The outcome of the search for variants, as one word, which is part of choices(). Empty before a search.
  const std::string& variants() const { return variants_; }
  void keep_variants(std::string word) { variants_ = std::move(word); }

 private:
  struct Ranked {
    std::size_t rank = 0;
    Plan plan;
  };
  std::vector<Ranked> build_best(const Problem& problem, const std::vector<Candidate>& candidates);
  std::optional<Plan> fastest(const Problem& problem, const std::vector<Ranked>& plans);
  std::vector<DeviceMemory> random_operands(const Problem& problem) const;
  /// Whether the action succeeded.
  bool attempt(const std::function<void()>& action);

  Device& device_;
  Type type_;
  std::map<std::string, std::size_t> ranks_;  // of the timed choices, by key
  std::map<std::string, std::optional<Plan>> plans_;
  std::map<std::string, bool> accepted_;
  std::string variants_;
  std::string refusal_;
  bool out_of_memory_ = false;  // whether that error was a lack of memory
};

}  // namespace dnnsweep::cudnn
