#include "suite/cli/check_outcomes.hpp"

#include <fmt/format.h>

#include "suite/cli/console.hpp"
#include "suite/measure/platform_case.hpp"

namespace dnnsweep {

Colour colour_of_result(std::string_view result) {
  if (result == name_of(CheckResult::passed)) return Colour::green;
  return result == name_of(CheckResult::failed) ? Colour::red : Colour::yellow;
}

CheckOutcome CheckOutcome::of(const CaseError& error) {
  return {is_failure(error.status) ? CheckResult::failed : CheckResult::skipped,
          fmt::format("{}: {}", name_of(error.status), error.what())};
}

std::string label_of(const Platform& platform) {
  return platform.card_role == CardRole::none ? platform.program.label
                                              : platform.program.label + " " + platform.placement.device;
}

Fingerprint fingerprint_on(WorkerPool& workers, const Graph& graph) {
  const LoadOptions options =
      claim_memory(workers.platform(), count_work(graph, workers.platform()).least_memory_bytes);
  Fingerprint found;
  workers.with_worker(
      [&](Worker& worker) {
        worker.load(graph, options);
        found = take_fingerprint(worker, graph.settings);
      },
      graph.settings.rank_count());
  return found;
}

void CheckTally::add(const CheckOutcome& outcome, std::string_view test, const Platform& platform) {
  ++counts_[outcome.result];
  ++size_;
  if (!is_quiet() || outcome.result != CheckResult::failed) return;
  print_labelled(name_of(outcome.result), Colour::red,
                 fmt::format("{} on {}: {}", test, platform.name(), outcome.reason));
}

bool CheckTally::finish(const std::string& table) {
  using enum CheckResult;
  erase_status_line();
  const bool good = counts_[passed] > 0 && counts_[failed] == 0;
  const std::string totals =
      fmt::format("{} passed, {} failed, {} skipped", counts_[passed], counts_[failed], counts_[skipped]);
  if (!is_quiet())
    fmt::print("{}\n{}\n", table, paint(totals, good ? Colour::green : Colour::red, screen_of(stdout)));
  return good;
}

}  // namespace dnnsweep
