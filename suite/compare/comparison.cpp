#include "suite/compare/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "suite/compare/base_build.hpp"
#include "suite/compare/common_slowdown.hpp"
#include "suite/compare/in_turn.hpp"
#include "suite/compare/pair_work.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/compare/retrial.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

void add_note(Finding& finding, std::string_view note) {
  (finding.note += finding.note.empty() ? "" : "; ") += note;
}

std::string outcome_of(std::string_view side, const Row& row) {
  return fmt::format("{}: {}{}{}", side, name_of(row.status), row.message.empty() ? "" : ", ", row.message);
}

bool has_two_times(const Pair& pair) {
  return last_timed(pair.base) && !pair.fresh.empty() && pair.fresh.back().row->status == Status::ok;
}

/// Nothing for a case that NEW has added, unless it fails.
std::optional<Finding> judge_without_times(const Pair& pair) {
  if (pair.fresh.empty()) return Finding{.pair = &pair, .verdict = Verdict::missing, .note = "not in NEW"};
  const Row& fresh = *pair.fresh.back().row;
  if (is_failure(fresh.status) || last_timed(pair.base)) {
    return Finding{.pair = &pair, .verdict = Verdict::failed, .note = outcome_of("NEW", fresh)};
  }
  if (pair.base.empty()) return std::nullopt;
  const Row& base = *pair.base.back().row;
  if (base.status == fresh.status) {
    return Finding{.pair = &pair, .verdict = Verdict::same, .note = outcome_of("both", fresh)};
  }
  return Finding{.pair = &pair, .verdict = Verdict::inconclusive, .note = outcome_of("BASE", base)};
}

Finding judge_with_times(const Pair& pair, const WorkCheck& work, const Change& change, const Level& from,
                         const Level& to) {
  const Row& base = *last_timed(pair.base);
  const Row& fresh = *last_timed(pair.fresh);
  Finding finding{.pair = &pair,
                  .verdict = change.verdict,
                  .speedup = change.speedup,
                  .interval = change.interval,
                  .base_ms = from.time * static_cast<double>(base.spec[Key::batch]),
                  .new_ms = to.time * static_cast<double>(fresh.spec[Key::batch]),
                  .suspect = change.suspect,
                  .controls_slowdown = change.controls_slowdown,
                  .in_turn = change.in_turn,
                  .baseline_slowdown = to.time / from.time - 1};
  if (change.in_turn) finding.base_ms = to.time * change.speedup * static_cast<double>(base.spec[Key::batch]);
  for (const std::string& note : work.notes) add_note(finding, note);
  if (work.mismatch) return finding;
  if (!change.interval) add_note(finding, "one round shows no noise");
  if (pair.remeasured()) add_note(finding, "re-measured in " + counted(fresh.round_ms.size(), "round"));
  if (pair.remeasured() && has_sound_base_build(pair)) {
    add_note(finding, change.in_turn ? "in turn with BASE's build"
                                     : "slower than the baseline, though not proven so beside BASE's build");
  } else if (pair.remeasured() && !pair.base_build.empty()) {
    add_note(finding, "BASE's build was left out: " + objection_to_base_build(pair));
  }
  if (finding.suspect && change.controls_slowdown > busy_slowdown) {
    add_note(finding, fmt::format("the controls stayed {:.0f}% slow", 100 * *change.controls_slowdown));
  }
  if (contradicts_rounds(base) || contradicts_rounds(fresh)) {
    add_note(finding, "step_ms contradicts round_ms, so the rounds were scaled to it");
  }
  return finding;
}

/// The times of other work have no interval, and take no part in the other cases' noise and drift.
Finding judge_mismatch(const Pair& pair, const WorkCheck& work) {
  const auto [of_base, of_fresh] = evidence_of(pair);
  const Level from = estimate({&of_base, 1}).levels.front();
  const Level to = estimate({&of_fresh, 1}).levels.front();
  return judge_with_times(pair, work, {.speedup = from.time / to.time, .verdict = Verdict::mismatch}, from,
                          to);
}

bool shares_run(const Pair* pair) {
  const Row& base = *pair->base.back().row;
  const Row& fresh = *pair->fresh.back().row;
  return pair->base.size() == 1 && !base.run_id.empty() && base.run_id == fresh.run_id;
}

Retrial retrial_of(const Pair& pair, const Level& base, const Changes& changes) {
  Retrial retrial{.rounds = evidence_of(pair),
                  .controls = {},
                  .lasting_noise = std::hypot(base.lasting_noise, base.lasting_noise / std::sqrt(base.runs)),
                  .drifted = changes.drifted,
                  .cases = changes.cases.size()};
  for (const Pair& control : pair.controls) retrial.controls.push_back(evidence_of(control));
  return retrial;
}

void add_timed(Comparison& comparison, const std::vector<const Pair*>& timed, std::span<const WorkCheck> work,
               const Criteria& criteria, const EstimateBaseline& estimate_baseline) {
  std::vector<Evidence> of_base(timed.size());
  std::vector<Evidence> of_fresh(timed.size());
  for (std::size_t i = 0; i < timed.size(); ++i) std::tie(of_base[i], of_fresh[i]) = evidence_of(*timed[i]);
  const Estimate base = estimate_baseline ? estimate_baseline(timed) : estimate(of_base);
  const Estimate fresh = estimate(of_fresh);

  comparison.one_run = std::ranges::all_of(timed, shares_run);
  const auto drift_between = [&](double runs) {
    return criteria.drift.value_or(comparison.one_run ? 0 : runs);
  };
  // A machine that changes its speed between rounds may do so for a whole run.
  const double drift =
      drift_between(std::max({base.drift.value_or(assumed_drift), base.unrest, fresh.unrest}));
  Changes changes = find_changes(base, fresh, criteria.threshold, drift);
  double log_sum = 0;
  for (std::size_t i = 0; i < timed.size(); ++i) {
    const Pair& pair = *timed[i];
    Change& change = changes.cases[i];
    const bool has_cause = may_slow_all_cases(*last_timed(pair.base), pair.row());
    if (pair.base.back().remeasured) {
      change = judge_in_turn(evidence_of(pair), criteria.threshold, timed.size());
    } else if (pair.remeasured()) {
      Retrial retrial = retrial_of(pair, base.levels[i], changes);
      if (has_cause) retrial.drift_if_alone = std::log1p(drift_between(base.drift.value_or(drift)));
      change = judge_again(retrial, change.speedup, criteria.threshold);
      if (has_sound_base_build(pair))
        change = judge_with_base_build(pair, change, criteria.threshold, timed.size());
    } else if (has_cause || !pair.base_build.empty()) {
      change.suspect |= change.speedup * (1 + criteria.threshold) < 1;
    }
    comparison.findings.push_back(judge_with_times(pair, work[i], change, base.levels[i], fresh.levels[i]));
    log_sum += std::log(change.speedup);
  }
  comparison.matched = timed.size();
  comparison.geometric_mean = std::exp(log_sum / static_cast<double>(timed.size()));
  if (!comparison.one_run) {
    // NEW's own noise is left out, so that an overloaded night cannot raise its own limit.
    const double baseline_drift = drift_between(std::max(base.drift.value_or(assumed_drift), base.unrest));
    comparison.common_slowdowns =
        mark_common_slowdowns(std::span(comparison.findings).last(timed.size()),
                              common_slowdown_limit(criteria.threshold, baseline_drift));
  }
  const bool blames_build = std::ranges::any_of(changes.cases, [](const Change& change) {
    return change.in_turn && change.verdict == Verdict::slower;
  });
  if (drift > 0 && !blames_build && comparison.common_slowdowns.empty() &&
      std::abs(std::log(changes.common_speedup)) > std::log1p(criteria.threshold / 2)) {
    comparison.remarks.push_back(
        fmt::format("The median speedup is {:.3f}. Drift between runs may explain up to {:.1f}% of such a "
                    "common change; builds that are measured in one run have none.",
                    changes.common_speedup, 100 * drift));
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
  finding.suspect |= criteria.strict && open && finding.speedup.value_or(1) * (1 + criteria.threshold) < 1;
  finding.suspect &= !finding.allowed;
  const bool good = finding.verdict == Verdict::faster || finding.verdict == Verdict::same;
  finding.fails_gate = !finding.allowed && (finding.far_slower || (!good && (!open || criteria.strict)));
}

/// What cannot be compared comes first, then the slower, then the rest by speedup.
std::pair<int, double> rank(const Finding& finding) {
  const int kind = finding.verdict == Verdict::failed     ? 0
                   : finding.verdict == Verdict::mismatch ? 1
                   : finding.verdict == Verdict::missing  ? 2
                   : finding.verdict == Verdict::slower   ? 3
                                                          : 4;
  return {kind, finding.speedup.value_or(HUGE_VAL)};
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
  std::size_t without_checksum = 0;
  for (const Pair& pair : pairs) {
    if (has_two_times(pair)) {
      WorkCheck check = check_work(pair);
      without_checksum += check.lacks_checksum;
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
  std::ranges::stable_sort(comparison.findings, {}, rank);

  comparison.differences = describe_differences(pairs);
  if (without_checksum > 0) {
    comparison.remarks.push_back(fmt::format(
        "Judged without a checksum, which one side lacks: {}. Below fp32, a wrong result may then go unseen.",
        counted(without_checksum, "case")));
  }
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
