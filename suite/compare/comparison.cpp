#include "suite/compare/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/compare/baseline_build.hpp"
#include "suite/compare/common_slowdown.hpp"
#include "suite/compare/pair_work.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/io/words.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

void add_note(Finding& finding, std::string_view note) {
  (finding.note += finding.note.empty() ? "" : "; ") += note;
}

std::string outcome_of(std::string_view side, const Row& row) {
  return fmt::format("{}: {}{}{}", side, name_of(row.status), row.message.empty() ? "" : ", ", row.message);
}

bool has_two_times(const Pair& pair) {
  return last_timed(pair.baseline) && !pair.candidate.empty() &&
         pair.candidate.back().row->status == Status::ok;
}

/// The side with a timed row that the pair's metric cannot be computed for, or else null.
const char* side_without_metric(const Pair& pair) {
  const auto lacks = [&](const RunRow& each) {
    return each.row->status == Status::ok && !has_metric(*each.row, pair.metric);
  };
  if (std::ranges::any_of(pair.baseline, lacks)) return "BASE";
  return std::ranges::any_of(pair.candidate, lacks) ? "NEW" : nullptr;
}

/// Nothing for a case that NEW has added, unless it fails.
std::optional<Finding> judge_without_times(const Pair& pair) {
  if (pair.candidate.empty())
    return Finding{.pair = &pair, .verdict = Verdict::missing, .note = "not in NEW"};
  const Row& candidate = *pair.candidate.back().row;
  if (is_failure(candidate.status) || last_timed(pair.baseline)) {
    return Finding{.pair = &pair, .verdict = Verdict::failed, .note = outcome_of("NEW", candidate)};
  }
  if (pair.baseline.empty()) return std::nullopt;
  const Row& baseline = *pair.baseline.back().row;
  if (baseline.status == candidate.status) {
    return Finding{.pair = &pair, .verdict = Verdict::same, .note = outcome_of("both", candidate)};
  }
  return Finding{.pair = &pair, .verdict = Verdict::inconclusive, .note = outcome_of("BASE", baseline)};
}

/// The verdict is left to the caller.
Finding describe_times(const Pair& pair, const WorkCheck& work, const Change& change) {
  const Row& baseline = *last_timed(pair.baseline);
  const Row& candidate = *last_timed(pair.candidate);
  const double speedup = std::exp(-change.effect.slowdown);
  Finding finding{.pair = &pair,
                  .speedup = speedup,
                  .interval = interval_of(change.effect),
                  .base_ms = change.candidate_time * speedup * static_cast<double>(baseline.spec[Key::batch]),
                  .new_ms = change.candidate_time * static_cast<double>(candidate.spec[Key::batch]),
                  .new_value = change.candidate_time,
                  .possible_regression = change.possible_regression,
                  .reference_slowdown = change.reference_slowdown,
                  .paired = change.paired,
                  .baseline_slowdown = change.candidate_time / change.baseline_time - 1};
  if (pair.metric != Metric::time) {
    finding.base_ms = baseline.step_ms;
    finding.new_ms = candidate.step_ms;
  }
  for (const std::string& note : work.notes) add_note(finding, note);
  return finding;
}

/// The times of other work have no interval, and take no part in the other cases' variance and drift.
Finding judge_mismatch(const Pair& pair, const WorkCheck& work) {
  const auto [baseline, candidate] = times_of(pair);
  const double from = estimate_time(baseline), to = estimate_time(candidate);
  Finding finding = describe_times(pair, work, {{.slowdown = std::log(to / from)}, from, to});
  finding.verdict = Verdict::mismatch;
  return finding;
}

Finding judge_change(const Pair& pair, const WorkCheck& work, const Change& change, double threshold) {
  Finding finding = describe_times(pair, work, change);
  finding.verdict = verdict_of(change.effect, threshold);
  finding.unverified = work.unverified;
  if (finding.unverified) add_note(finding, "unverified");
  if (!finding.interval) add_note(finding, "one round gives no estimate of the variance");
  if (pair.remeasured()) add_note(finding, "re-measured in " + counted(pair.row().round_ms.size(), "round"));
  if (pair.remeasured() && has_usable_baseline_build(pair)) {
    add_note(finding, change.paired
                          ? "interleaved with BASE's build"
                          : "slower than the baseline, though not significantly slower than BASE's build");
  } else if (pair.remeasured() && !pair.baseline_build.empty()) {
    add_note(finding, "BASE's build was left out: " + why_baseline_build_is_unusable(pair));
  }
  if (change.possible_regression && !change.paired && change.reference_slowdown > busy_slowdown) {
    add_note(finding,
             fmt::format("the reference cases stayed {:.0f}% slow", 100 * *change.reference_slowdown));
  }
  for (const auto& [side, row] :
       {std::pair("BASE", last_timed(pair.baseline)), std::pair("NEW", &pair.row())}) {
    if (row->message.find("less time than passed on the suite's clock") == std::string::npos) continue;
    add_note(finding, fmt::format("{}'s worker reported less time than passed on the suite's clock", side));
  }
  if (contradicts_rounds(*last_timed(pair.baseline)) || contradicts_rounds(pair.row())) {
    add_note(finding, "step_ms contradicts round_ms, so the rounds were scaled to it");
  }
  return finding;
}

void add_timed(Comparison& comparison, const std::vector<const Pair*>& timed, std::span<const WorkCheck> work,
               const Criteria& criteria, const EstimateBaseline& estimate_baseline) {
  const Changes changes = find_changes(timed, criteria.threshold, criteria.drift, estimate_baseline);
  std::vector<double> speedups;
  for (std::size_t i = 0; i < timed.size(); ++i) {
    comparison.findings.push_back(judge_change(*timed[i], work[i], changes.cases[i], criteria.threshold));
    speedups.push_back(*comparison.findings.back().speedup);
  }
  const auto findings = std::span(comparison.findings).last(timed.size());
  comparison.interleaved = changes.interleaved;
  comparison.matched = timed.size();
  comparison.geometric_mean = geometric_mean(speedups);
  if (!changes.interleaved) {
    // The candidate's own noise is left out, so that an overloaded night cannot raise its own limit.
    comparison.common_slowdowns =
        mark_common_slowdowns(findings, common_slowdown_limit(criteria.threshold, changes.baseline_drift));
  }
  const bool build_is_slower = std::ranges::any_of(
      findings, [](const Finding& finding) { return finding.paired && finding.verdict == Verdict::slower; });
  if (changes.drift > 0 && !build_is_slower && comparison.common_slowdowns.empty() &&
      std::abs(changes.median_slowdown) > std::log1p(criteria.threshold / 2)) {
    comparison.remarks.push_back(
        fmt::format("The median speedup is {:.3f}. Drift between runs may explain up to {:.1f}% of such a "
                    "common change; builds that are measured in one run have none.",
                    std::exp(-changes.median_slowdown), 100 * changes.drift));
  }
}

void decide(Finding& finding, const Criteria& criteria) {
  const bool open = finding.verdict == Verdict::inconclusive;
  if (finding.far_slower && finding.verdict != Verdict::slower) {
    add_note(finding, fmt::format("{:.0f}% slower than the baseline", 100 * finding.baseline_slowdown));
  }
  if (finding.far_slower || finding.verdict == Verdict::slower || (open && finding.speedup.value_or(1) < 1)) {
    const double speedup = finding.far_slower
                               ? std::min(*finding.speedup, 1 / (1 + finding.baseline_slowdown))
                               : *finding.speedup;
    finding.allowed = std::ranges::any_of(criteria.allowances, [&](const Allowance& each) {
      return each.accepts(speedup) && each.names(*finding.pair);
    });
  }
  if (finding.allowed) add_note(finding, "allowed");
  finding.possible_regression |=
      criteria.strict && open && finding.speedup.value_or(1) * (1 + criteria.threshold) < 1;
  finding.possible_regression &= !finding.allowed;
  const bool good = finding.verdict == Verdict::faster || finding.verdict == Verdict::same;
  finding.fails_gate = !finding.allowed && (finding.far_slower || (!good && (!open || criteria.strict)));
}

}  // namespace

std::size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(findings, verdict, &Finding::verdict);
}

bool Comparison::passes_gate() const {
  return matched > 0 && std::ranges::none_of(findings, &Finding::fails_gate);
}

Comparison compare(std::span<const Pair> pairs, const Criteria& criteria,
                   const EstimateBaseline& estimate_baseline) {
  Comparison comparison;
  std::vector<const Pair*> timed;  // for the same work
  std::vector<WorkCheck> work;     // one for each of those
  std::size_t added = 0;
  for (const Pair& pair : pairs) {
    comparison.metric = pair.metric;
    if (const char* side = side_without_metric(pair); side && has_two_times(pair)) {
      comparison.findings.push_back(
          {.pair = &pair, .note = fmt::format("{} has {}", side, remedy_for(pair.metric))});
    } else if (has_two_times(pair)) {
      WorkCheck check = check_work(pair);
      if (check.mismatch) {
        comparison.findings.push_back(judge_mismatch(pair, check));
      } else {
        timed.push_back(&pair);
        work.push_back(std::move(check));
      }
    } else if (auto finding = judge_without_times(pair)) {
      comparison.findings.push_back(std::move(*finding));
    } else {
      ++added;
    }
  }
  if (!timed.empty()) add_timed(comparison, timed, work, criteria, estimate_baseline);
  for (Finding& finding : comparison.findings) decide(finding, criteria);
  std::ranges::stable_sort(comparison.findings, {},
                           [](const Finding& each) { return severity(each.verdict, each.speedup); });

  comparison.differences = describe_differences(pairs);
  if (const auto count = std::ranges::count_if(comparison.findings, &Finding::unverified); count > 0) {
    comparison.remarks.push_back(
        fmt::format("Unverified: {}, in which {}. `dnnsweep check` verifies a backend.",
                    counted(count, "case"), why_unverified()));
  }
  const auto lacks_partner = [](const Pair& pair) {
    return pair.row().has_searched_batch() && pair.candidate.empty();
  };
  if (std::ranges::any_of(pairs, lacks_partner))
    comparison.remarks.emplace_back(
        "Rows of `batch: max` have the batch that each side found; join them with --base batch=max --new "
        "batch=max.");
  if (added > 0)
    comparison.remarks.push_back(fmt::format("Only in NEW, and not judged: {}.", counted(added, "case")));
  for (const Allowance& allowance : criteria.allowances) {
    if (std::ranges::any_of(pairs, [&](const Pair& pair) { return allowance.names(pair); })) continue;
    comparison.remarks.push_back(
        fmt::format("{}: {} names no case.", allowance.place, in_quotes(allowance.pattern)));
  }
  return comparison;
}

}  // namespace dnnsweep
