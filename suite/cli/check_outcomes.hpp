// What the three kinds of `check` share: an outcome for each test, and their totals.
#pragma once

#include <map>

#include "suite/measure/round.hpp"
#include "suite/results/case_table.hpp"

namespace dnnsweep {

enum class CheckResult { passed, failed, skipped };
constexpr auto names(CheckResult) { return name_list("passed", "FAILED", "skipped"); }
Colour colour_of_result(std::string_view result);

struct CheckOutcome {
  CheckResult result = CheckResult::passed;
  std::string reason = {};

  /// An `unsupported` or an `out_of_memory` is skipped.
  static CheckOutcome of(const CaseError& error);
};

/// The backend, with its card if the check is on several.
std::string label_of(const Platform& platform);

/// Loads the graph in a worker of the pool. Throws CaseError.
Fingerprint fingerprint_on(WorkerPool& workers, const Graph& graph);

class CheckTally {
 public:
  /// With --quiet, it prints a failure at once.
  void add(const CheckOutcome& outcome, std::string_view test, const Platform& platform);
  std::size_t size() const { return size_; }
  /// Prints the table and the totals, and gives whether a test passed and none failed.
  bool finish(const std::string& table);

 private:
  std::map<CheckResult, int> counts_;
  std::size_t size_ = 0;
};

/// `check --ops`: the op table, in these float precisions.
bool check_ops(std::span<const Platform> platforms, std::span<const Precision> precisions);

/// `check --against`: the config's cases, with `baseline` in place of golden values.
bool check_against(const Platform& baseline, std::span<const Platform> platforms, const Config& config);

}  // namespace dnnsweep
