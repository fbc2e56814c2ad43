// `check`: the golden cases.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "models/family.hpp"
#include "suite/io/input_error.hpp"
#include "suite/sweep/request.hpp"
#include "suite/verify/check.hpp"

namespace dnnsweep {
namespace {

/// Without a precision, each case id keeps its own.
std::vector<Case> cases_in(std::optional<Precision> precision, const std::vector<std::string>& ids) {
  std::vector<Case> cases;
  for (const std::string& id : ids) {
    const Case named = parse_case(id);
    const std::string_view name = name_of(precision.value_or(named.settings().precision));
    if (find_golden(cases.emplace_back(named.with(Key::precision, name)))) continue;
    throw InputError(
        fmt::format("--case {0}: it has no golden values in {1}; `dnnsweep check --precision {1}` lists the "
                    "cases that do",
                    id, name));
  }
  if (!ids.empty()) return cases;
  const Precision chosen = precision.value_or(Precision::fp32);
  for (const auto* list : {&golden_cases(chosen), &golden_cases_with_ranks(chosen)}) {
    for (const Golden& golden : *list) cases.push_back(golden.spec.with(Key::precision, name_of(chosen)));
  }
  return cases;
}

/// Applies the feed and the ranks. False if the case's golden values then no longer hold.
bool adapt(Case& spec, const GoldenSelection& selection) {
  const Golden* golden = find_golden(spec);
  if (!selection.feed.empty()) spec.set(Key::feed, std::string_view(selection.feed));
  if (selection.ranks == 0) return true;
  spec.set(Key::ranks, selection.ranks);
  return spec.settings().rank_count() == selection.ranks && spec[Key::batch] % selection.ranks == 0 &&
         find_golden(spec) == golden;
}

CheckOutcome check_case(WorkerPool& workers, const Case& spec) {
  const Graph graph = build_graph(spec);
  const Agreement agreement = judge(golden_for(spec, graph), graph.settings.precision, count_work(graph),
                                    fingerprint_on(workers, graph));
  CheckOutcome outcome{agreement.faults.empty() ? CheckResult::passed : CheckResult::failed,
                       fmt::to_string(fmt::join(agreement.faults, "; ")), agreement};
  if (!agreement.checksum_distance) {
    outcome.remarks = {workers.platform().program.label +
                       " gives no checksum, so it is judged by its losses and gradient norm alone."};
  }
  return outcome;
}

}  // namespace

std::vector<Case> select_golden_cases(const GoldenSelection& selection) {
  std::vector<std::optional<Precision>> precisions(selection.precisions.begin(), selection.precisions.end());
  if (precisions.empty()) precisions.emplace_back();
  std::vector<Case> cases;
  for (const std::optional<Precision> precision : precisions) {
    for (Case spec : cases_in(precision, selection.case_ids)) {
      const bool chosen = selection.models.empty() || std::ranges::count(selection.models, spec.model()) > 0;
      if (chosen && adapt(spec, selection) && std::ranges::count(cases, spec) == 0) cases.push_back(spec);
    }
  }
  if (cases.empty()) throw InputError("no golden case matches --model, --case, --ranks and --precision");
  return cases;
}

std::vector<Check> golden_checks(std::span<const Platform> platforms, std::span<const Case> cases) {
  return case_checks(platforms, cases, Method().timeout, check_case);
}

}  // namespace dnnsweep
