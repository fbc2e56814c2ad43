#include "suite/compare/remeasure.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "suite/compare/base_build.hpp"
#include "suite/results/same_work.hpp"

namespace dnnsweep {
namespace {

constexpr int rounds_in_a_pass = 3;
constexpr std::size_t controls_wanted = 3;

/// The row keeps its provenance and its fingerprint, and takes the outcome and the times.
void absorb(RunRow& reading, const Row& again) {
  Row row = *reading.row;
  if (again.status != Status::ok) {
    row.status = again.status;
    row.message = "when re-measured: " + again.message;
  } else {
    if (WorkCheck work = check_work(row, again, "its first measurement"); work.mismatch) {
      reading.mismatch_when_remeasured = std::move(work.notes);
    }
    for (const auto times : {&Row::round_ms, &Row::round_ms_min}) {
      if (!reading.remeasured) (row.*times).clear();
      (row.*times).insert((row.*times).end(), (again.*times).begin(), (again.*times).end());
    }
    row.step_ms = quantile(row.round_ms, 0.5);
  }
  reading.row = std::make_shared<const Row>(std::move(row));
  reading.remeasured = true;
}

/// The lower the better: a control should be quick, steady in the baseline, and unchanged.
std::pair<double, double> rank_as_control(const Finding& finding) {
  constexpr double quick_ms = 100;
  const double spread = spread_of(evidence_of(*finding.pair).first);
  return {std::max(*finding.new_ms, quick_ms), spread + std::abs(std::log(*finding.speedup))};
}

/// By platform, the best first.
using Candidates = std::map<std::string, std::multimap<std::pair<double, double>, const Pair*>>;

Candidates candidates_for_control(const Comparison& screening) {
  Candidates candidates;
  for (const Finding& finding : screening.findings) {
    const bool unchanged = finding.verdict == Verdict::same || finding.verdict == Verdict::inconclusive;
    if (screening.one_run || !finding.speedup || finding.suspect || finding.allowed || !unchanged) continue;
    candidates[platform_in_words(finding.pair->row())].emplace(rank_as_control(finding), finding.pair);
  }
  return candidates;
}

void give_controls(Pair& suspect, Candidates& candidates) {
  for (const auto& [rank, pair] : candidates[platform_in_words(suspect.row())]) {
    if (suspect.controls.size() == controls_wanted) return;
    if (pair != &suspect && !pair->remeasured()) suspect.controls.push_back(*pair);
  }
}

void give_base_build(Pair& pair, const RemeasurePlan& plan) {
  if (!plan.base_builds.contains(pair.row().backend)) return;
  Row row = pair.row();
  row.backend = label_of_base_build(row.backend);
  pair.base_build = {{.row = std::make_shared<const Row>(std::move(row))}};
}

bool needs_rounds(const Finding& finding, double threshold, std::size_t least_rounds, bool patient) {
  const Pair& pair = *finding.pair;
  if (!pair.remeasured()) return finding.suspect;
  const std::size_t rounds = pair.row().round_ms.size();
  if (rounds < least_rounds) return finding.suspect || finding.verdict == Verdict::inconclusive;
  if (!finding.suspect || !patient) return false;
  if (finding.controls_slowdown > busy_slowdown) return true;
  // Without a witness, only time can tell a slowdown from a neighbour.
  if (!finding.in_turn && pair.controls.empty()) return true;
  // Each pass is another chance to be significant by luck, so it takes more than that to stop early.
  return finding.verdict != Verdict::slower || finding.interval->high * (1 + threshold) > 1;
}

void measure_pass(const std::vector<Pair*>& suspects, bool both_sides, const MeasureAgain& measure_again) {
  std::vector<const Row*> rows;
  std::map<std::string, std::size_t> places;  // in rows, as suspects share their controls
  std::vector<std::pair<RunRow*, std::size_t>> readings;
  const auto ask = [&](RunRow& reading, const std::string& name) {
    const auto [entry, is_new] = places.try_emplace(name, rows.size());
    if (is_new) rows.push_back(reading.row.get());
    readings.emplace_back(&reading, entry->second);
  };
  for (Pair* suspect : suspects) {
    if (both_sides) ask(suspect->base.back(), "BASE " + suspect->name());
    ask(suspect->fresh.back(), suspect->name());
    if (has_sound_base_build(*suspect)) ask(suspect->base_build.back(), "BASE " + suspect->name());
    for (Pair& control : suspect->controls) ask(control.fresh.back(), control.name());
  }
  const std::vector<Row> again = measure_again(rows, rounds_in_a_pass);
  for (Pair* suspect : suspects) {
    // No file has this row, so its provenance and its fingerprint come from the first pass.
    if (suspect->base_build.empty() || suspect->remeasured()) continue;
    suspect->base_build.back().row =
        std::make_shared<const Row>(again.at(places.at("BASE " + suspect->name())));
  }
  for (const auto& [reading, place] : readings) absorb(*reading, again.at(place));
  for (Pair* suspect : suspects) {
    std::erase_if(suspect->controls, [](const Pair& control) {
      return control.row().status != Status::ok || !control.fresh.back().mismatch_when_remeasured.empty();
    });
  }
}

}  // namespace

Comparison compare_and_remeasure(std::span<Pair> pairs, const Criteria& criteria, const RemeasurePlan& plan,
                                 const MeasureAgain& measure_again) {
  using Clock = std::chrono::steady_clock;
  auto start = Clock::now();  // of the patience
  Comparison comparison = compare(pairs, criteria);
  if (!comparison.one_run && !plan.base_builds.empty()) {
    for (Pair& pair : pairs) give_base_build(pair, plan);
    comparison = compare(pairs, criteria);
  }
  const std::vector<std::string> in_the_file = comparison.common_slowdowns;
  Candidates candidates = candidates_for_control(comparison);
  for (std::size_t rounds = 0;; rounds += rounds_in_a_pass) {
    if (rounds < plan.rounds + rounds_in_a_pass) start = Clock::now();
    const bool patient = Clock::now() - start < plan.patience;
    std::vector<Pair*> suspects;
    for (const Finding& finding : comparison.findings) {
      if (!needs_rounds(finding, criteria.threshold, plan.rounds, patient)) continue;
      suspects.push_back(&pairs[finding.pair - pairs.data()]);
      if (!finding.pair->remeasured()) give_controls(*suspects.back(), candidates);
    }
    if (suspects.empty()) break;
    measure_pass(suspects, comparison.one_run, measure_again);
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
