// The three kinds of `check`, each as a list of checks to run in order.
#pragma once

#include <functional>

#include "suite/verify/golden.hpp"

namespace dnnsweep {

enum class CheckResult { passed, failed, skipped };
constexpr auto names(CheckResult) { return name_list("passed", "FAILED", "skipped"); }

struct CheckOutcome {
  CheckResult result = CheckResult::passed;
  std::string reason = {};
  std::optional<Agreement> agreement = {};  // with the golden values
  std::vector<std::string> remarks = {};    // on the backend as a whole; several checks may give the same one

  /// An `unsupported` or an `out_of_memory` is skipped.
  static CheckOutcome of(const CaseError& error);
};

struct Check {
  const Platform* platform;
  std::string name;
  std::optional<Case> spec;  // absent for an entry of the op table
  /// A platform's checks own its workers. Throws CaseError.
  std::function<CheckOutcome()> test;

  /// Call it once. A platform's workers end with its last check, and so leave their card to the next
  /// platform.
  CheckOutcome run();
};

/// An empty list does not restrict the choice.
struct GoldenSelection {
  std::vector<Precision> precisions = {};  // empty: that of each case id, or else fp32
  std::vector<std::string> models = {};
  std::vector<std::string> case_ids = {};
  std::int64_t ranks = 0;  // 0: those of each case
  std::string feed = {};
};

/// The cases for which golden values hold. Throws InputError if there is none.
std::vector<Case> select_golden_cases(const GoldenSelection& selection);

/// In each of these, the platforms must outlive the checks. `cases` are of select_golden_cases().
std::vector<Check> golden_checks(std::span<const Platform> platforms, std::span<const Case> cases);
/// The op table and the optimizers, in these float precisions.
std::vector<Check> op_checks(std::span<const Platform> platforms, std::span<const Precision> precisions);
/// The config's cases, with `baseline` in place of golden values.
std::vector<Check> checks_against(const Platform& baseline, std::span<const Platform> platforms,
                                  const Config& config);

/// A check for each case on each platform that takes it.
std::vector<Check> case_checks(std::span<const Platform> platforms, std::span<const Case> cases,
                               Seconds timeout,
                               const std::function<CheckOutcome(WorkerPool&, const Case&)>& test);
/// The backend, with its card if the check is on several.
std::string label_of(const Platform& platform);
/// Loads the graph in a worker of the pool. Throws CaseError.
Fingerprint fingerprint_on(WorkerPool& workers, const Graph& graph);

}  // namespace dnnsweep
