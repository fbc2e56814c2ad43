#include "suite/compare/remeasure.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "suite/compare/baseline_build.hpp"
#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

constexpr int rounds_in_a_pass = 3;
constexpr std::size_t references_wanted = 3;

/// The row keeps its provenance and its fingerprint, and takes the outcome and the times.
void add_rounds(RunRow& run_row, const Row& again) {
  Row row = *run_row.row;
  if (again.status != Status::ok) {
    row.status = again.status;
    row.message = "when re-measured: " + again.message;
  } else {
    if (WorkCheck work = check_work(row, again, "its first measurement"); work.mismatch) {
      run_row.mismatch_when_remeasured = std::move(work.notes);
    }
    for (const auto times : {&Row::round_ms, &Row::round_ms_min}) {
      if (!run_row.remeasured) (row.*times).clear();
      (row.*times).insert((row.*times).end(), (again.*times).begin(), (again.*times).end());
    }
    row.step_ms = median(row.round_ms);
  }
  run_row.row = std::make_shared<const Row>(std::move(row));
  run_row.remeasured = true;
}

/// The lower the better: a reference case should be quick, steady in the baseline, and unchanged.
std::pair<double, double> rank_as_reference(const Finding& finding) {
  constexpr double quick_ms = 100;
  const double spread = spread_of(times_of(*finding.pair).first);
  return {std::max(*finding.new_ms, quick_ms), spread + std::abs(std::log(*finding.speedup))};
}

/// By platform, the best first.
using RankedReferences = std::map<PlatformKey, std::multimap<std::pair<double, double>, const Pair*>>;

RankedReferences rank_references(const Comparison& screening) {
  RankedReferences ranked;
  for (const Finding& finding : screening.findings) {
    const bool unchanged = finding.verdict == Verdict::same || finding.verdict == Verdict::inconclusive;
    if (screening.interleaved || !finding.speedup || finding.possible_regression || finding.allowed ||
        !unchanged)
      continue;
    ranked[platform_of(finding.pair->row())].emplace(rank_as_reference(finding), finding.pair);
  }
  return ranked;
}

void choose_references(Pair& pair, RankedReferences& ranked) {
  for (const auto& [rank, other] : ranked[platform_of(pair.row())]) {
    if (pair.references.size() == references_wanted) return;
    if (other != &pair && !other->remeasured()) pair.references.push_back(*other);
  }
}

void attach_baseline_build(Pair& pair, const RemeasurePlan& plan) {
  if (!plan.baseline_builds.contains(pair.row().backend)) return;
  Row row = pair.row();
  row.backend = label_of_baseline_build(row.backend);
  pair.baseline_build = {{.row = std::make_shared<const Row>(std::move(row))}};
}

bool needs_rounds(const Finding& finding, double threshold, std::size_t least_rounds, bool patient) {
  const Pair& pair = *finding.pair;
  if (!pair.remeasured()) return finding.possible_regression;
  const std::size_t rounds = pair.row().round_ms.size();
  if (rounds < least_rounds) return finding.possible_regression || finding.verdict == Verdict::inconclusive;
  if (!finding.possible_regression || !patient) return false;
  if (finding.reference_slowdown > busy_slowdown) return true;
  // With neither a reference case nor the baseline's build, only waiting tells a slowdown from a noisy
  // neighbour.
  if (!finding.paired && pair.references.empty()) return true;
  // Each pass is another chance to be significant by chance, so it takes more than that to stop early.
  return finding.verdict != Verdict::slower || finding.interval->high * (1 + threshold) > 1;
}

void measure_pass(const std::vector<Pair*>& selected, bool both_sides, const MeasureAgain& measure_again) {
  std::vector<const Row*> rows;
  std::map<std::string, std::size_t> places;  // in rows, as the pairs share their reference cases
  std::vector<std::pair<RunRow*, std::size_t>> run_rows;
  const auto ask = [&](RunRow& run_row, const std::string& name) {
    const auto [entry, is_new] = places.try_emplace(name, rows.size());
    if (is_new) rows.push_back(run_row.row.get());
    run_rows.emplace_back(&run_row, entry->second);
  };
  for (Pair* pair : selected) {
    if (both_sides) ask(pair->baseline.back(), "BASE " + pair->name());
    ask(pair->candidate.back(), pair->name());
    if (has_usable_baseline_build(*pair)) ask(pair->baseline_build.back(), "BASE " + pair->name());
    for (Pair& reference : pair->references) ask(reference.candidate.back(), reference.name());
  }
  const std::vector<Row> again = measure_again(rows, rounds_in_a_pass);
  for (Pair* pair : selected) {
    // No file has this row, so its provenance and its fingerprint come from the first pass.
    if (pair->baseline_build.empty() || pair->remeasured()) continue;
    pair->baseline_build.back().row =
        std::make_shared<const Row>(again.at(places.at("BASE " + pair->name())));
  }
  for (const auto& [run_row, place] : run_rows) add_rounds(*run_row, again.at(place));
  for (Pair* pair : selected) {
    std::erase_if(pair->references, [](const Pair& reference) {
      return reference.row().status != Status::ok ||
             !reference.candidate.back().mismatch_when_remeasured.empty();
    });
  }
}

}  // namespace

Comparison compare_and_remeasure(std::span<Pair> pairs, const Criteria& criteria, const RemeasurePlan& plan,
                                 const MeasureAgain& measure_again) {
  using Clock = std::chrono::steady_clock;
  auto start = Clock::now();  // of the patience
  Comparison comparison = compare(pairs, criteria);
  if (!comparison.interleaved && !plan.baseline_builds.empty()) {
    for (Pair& pair : pairs) attach_baseline_build(pair, plan);
    comparison = compare(pairs, criteria);
  }
  const std::vector<std::string> in_the_file = comparison.common_slowdowns;
  RankedReferences ranked = rank_references(comparison);
  for (std::size_t rounds = 0;; rounds += rounds_in_a_pass) {
    if (rounds < plan.rounds + rounds_in_a_pass) start = Clock::now();
    const bool patient = Clock::now() - start < plan.patience;
    std::vector<Pair*> selected;
    for (const Finding& finding : comparison.findings) {
      if (!needs_rounds(finding, criteria.threshold, plan.rounds, patient)) continue;
      selected.push_back(&pairs[finding.pair - pairs.data()]);
      if (!finding.pair->remeasured()) choose_references(*selected.back(), ranked);
    }
    if (selected.empty()) break;
    measure_pass(selected, comparison.interleaved, measure_again);
    comparison = compare(pairs, criteria);
  }
  if (comparison.common_slowdowns.empty()) {
    for (const std::string& sentence : in_the_file) {
      comparison.common_slowdowns.push_back(sentence + " Re-measuring did not confirm it.");
    }
  }
  return comparison;
}

}  // namespace dnnsweep
