// `check --against`: a user's own cases, with another backend as the baseline.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "models/family.hpp"
#include "models/user_source.hpp"
#include "suite/results/same_work.hpp"
#include "suite/verify/check.hpp"
#include "suite/verify/faults.hpp"
#include "suite/verify/two_workers.hpp"

namespace dnnsweep {
namespace {

Row fingerprint_of(WorkerPool& workers, const Case& spec) {
  const Fingerprint found = fingerprint_on(workers, build_graph(spec));
  if (!found.finite()) throw CaseError(Status::diverged, "the fingerprint is not finite");
  return fingerprint_row(spec, found);
}

/// The baseline is in fp32 and needs no feed, unless the weights are quantised, which changes the result.
Case baseline_case(const Case& spec) {
  const Case unfed = spec.with(Key::feed, {});
  return quantised_operands(spec.settings().precision) == Quantised::weights ? unfed
                                                                             : unfed.with(Key::precision, {});
}

/// Throws CaseError if a worker cannot show its tensors.
std::string first_wrong_node(WorkerPool& workers, WorkerPool& baseline, const Case& spec) {
  const Graph graph = build_graph(spec);
  verify::Faults faults;
  workers.with_worker([&](Worker& worker) {
    baseline.with_worker([&](Worker& other) {
      faults = verify::compare_tensors(worker, graph, other, build_graph(baseline_case(spec)),
                                       claim_memory(baseline.platform(), 0));
    });
  });
  if (faults.empty()) return {};
  return fmt::format("the first wrong op is {}: {}", verify::blame(graph, faults.front()),
                     faults.front().text);
}

CheckOutcome check_case(WorkerPool& workers, WorkerPool& baseline, const Case& spec) {
  const std::string& name = baseline.platform().program.label;
  Row expected;
  try {
    expected = fingerprint_of(baseline, baseline_case(spec));
  } catch (const CaseError& error) {
    return {CheckResult::skipped, fmt::format("{} gives {}", name, CheckOutcome::of(error).reason)};
  }
  const Row found = fingerprint_of(workers, spec);
  const WorkCheck check = check_work(expected, found, name);
  // Without a checksum, a float case is still verified by its losses and its tensors.
  const bool unverified = check.unverified && quantises_inputs(spec.settings().precision);
  const auto conclude = [&](std::string reason) -> CheckOutcome {
    if (check.mismatch) return {CheckResult::failed, fmt::to_string(fmt::join(check.notes, "; "))};
    if (unverified) return {CheckResult::skipped, "unverified: " + why_unverified()};
    return {CheckResult::passed, std::move(reason)};
  };
  const auto by_fingerprint = [&](std::string_view why) {
    if (!check.mismatch && !check.notes.empty() && quantises_inputs(spec.settings().precision))
      return CheckOutcome{CheckResult::skipped,
                          fmt::format("unverified, as {}: {}", why, check.notes.front())};
    return conclude(fmt::format("by the fingerprint alone, as {}", why));
  };
  if (has_source(spec)) return by_fingerprint("it has no graph of ops");
  if (spec.settings().data_parallel()) return by_fingerprint("it has several ranks");
  if (!check.mismatch && verify::values_to_read(build_graph(spec)) > verify::max_values_to_read)
    return by_fingerprint("its tensors are large");
  try {
    if (const std::string wrong = first_wrong_node(workers, baseline, spec); !wrong.empty())
      return {CheckResult::failed, wrong};
  } catch (const CaseError& error) {
    if (is_failure(error.status)) throw;
    return by_fingerprint(fmt::format("its tensors cannot be read: {}", error.what()));
  }
  return conclude({});
}

}  // namespace

std::vector<Check> checks_against(const Platform& baseline, std::span<const Platform> platforms,
                                  const Config& config) {
  const auto baseline_workers = std::make_shared<WorkerPool>(baseline, config.method.timeout);
  return case_checks(
      platforms, config.cases, config.method.timeout,
      [=](WorkerPool& workers, const Case& spec) { return check_case(workers, *baseline_workers, spec); });
}

}  // namespace dnnsweep
