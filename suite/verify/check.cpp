#include "suite/verify/check.hpp"

#include <fmt/format.h>

#include <utility>

#include "models/labels.hpp"
#include "suite/measure/platform_case.hpp"

namespace dnnsweep {

CheckOutcome CheckOutcome::of(const CaseError& error) {
  return {is_failure(error.status) ? CheckResult::failed : CheckResult::skipped,
          fmt::format("{}: {}", name_of(error.status), error.what())};
}

CheckOutcome Check::run() {
  try {
    return std::exchange(test, nullptr)();
  } catch (const CaseError& error) {
    return CheckOutcome::of(error);
  }
}

std::vector<Check> case_checks(std::span<const Platform> platforms, std::span<const Case> cases,
                               Seconds timeout,
                               const std::function<CheckOutcome(WorkerPool&, const Case&)>& test) {
  std::vector<Check> checks;
  for (const Platform& platform : platforms) {
    const auto workers = std::make_shared<WorkerPool>(platform, timeout);
    for (const Case& spec : cases) {
      if (!platform.takes(spec)) continue;
      checks.push_back({&platform, label_of(spec), spec, [=] { return test(*workers, spec); }});
    }
  }
  return checks;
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

}  // namespace dnnsweep
