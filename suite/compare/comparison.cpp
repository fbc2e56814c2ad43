#include "suite/compare/comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "suite/io/words.hpp"
#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

/// Checks the candidate against every `ok` row of the baseline. The notes are those of the first mismatch, or
/// else of the last row.
WorkCheck check_all_runs(const Pair& pair) {
  const Row* last = last_timed(pair.baseline);
  WorkCheck all = check_work(*last, pair.row());
  for (const Row* row : pair.baseline) {
    if (row == last || row->status != Status::ok || all.mismatch) continue;
    WorkCheck check = check_work(*row, pair.row());
    all.unverified &= check.unverified;
    if (!check.mismatch) continue;
    all = std::move(check);
    all.notes.front().insert(0, fmt::format("BASE's run {}: ", row->run_id));
  }
  return all;
}

/// Gives the verdict and returns true unless both sides have the metric's values.
bool judge_without_times(Finding& finding, Metric metric) {
  const Pair& pair = finding.pair;
  const auto lacks_metric = [&](const Row* row) {
    return row->status == Status::ok && !has_metric(*row, metric);
  };
  const Status status = pair.row().status;
  if (pair.candidate.empty()) {
    finding.verdict = Verdict::missing;
    finding.note = "not in NEW";
  } else if (is_failure(status) || (status != Status::ok && last_timed(pair.baseline))) {
    finding.verdict = Verdict::failed;
    finding.quotes = {{"NEW", &pair.row()}};
  } else if (!last_timed(pair.baseline)) {
    if (pair.baseline.back()->status == status) finding.verdict = Verdict::same;
    finding.quotes = {{finding.verdict == Verdict::same ? "both" : "BASE", pair.baseline.back()}};
  } else if (const bool in_baseline = std::ranges::any_of(pair.baseline, lacks_metric);
             in_baseline || std::ranges::any_of(pair.candidate, lacks_metric)) {
    finding.lacks_metric = true;
    finding.note = fmt::format("{} has {}", in_baseline ? "BASE" : "NEW", remedy_for(metric));
  } else {
    return false;
  }
  return true;
}

/// The speedup by each side's median `step_ms`.
double speedup_of_medians(const Pair& pair) {
  const auto of_side = [](const Rows& rows) {
    std::vector<double> times;
    for (const Row* row : rows) {
      if (row->status == Status::ok)
        times.push_back(*row->step_ms / static_cast<double>(row->spec[Key::batch]));
    }
    return lower_median(times);
  };
  return of_side(pair.baseline) / of_side(pair.candidate);
}

void note_doubts(Finding& finding, const Criteria& criteria) {
  if (finding.unverified) finding.add_note("unverified");
  if (!finding.interval) finding.add_note("one round gives no estimate of the variance");
  const auto [low, high] = std::ranges::minmax({*finding.speedup, speedup_of_medians(finding.pair)});
  finding.noisy = criteria.metric == Metric::time && low < 1 && high > 1 &&
                  loses_more_than(std::min(low, 1 / high), criteria.threshold);
  if (finding.noisy) finding.add_note("the rounds were noisy: the medians point the other way");
  const Row *baseline = last_timed(finding.pair.baseline), *candidate = &finding.pair.row();
  if (contradicts_rounds(*baseline) || contradicts_rounds(*candidate))
    finding.add_note("step_ms contradicts round_ms, so the rounds were scaled to it");
  if (baseline->message == candidate->message) {
    if (!baseline->message.empty()) finding.quotes.push_back({"both", candidate});
    return;
  }
  for (const Quote& quote : {Quote{"BASE", baseline}, Quote{"NEW", candidate}}) {
    if (!quote.row->message.empty()) finding.quotes.push_back(quote);
  }
}

bool shares_run(const Pair& pair) {
  const std::string& run = pair.row().run_id;
  return pair.baseline.size() == 1 && !run.empty() && pair.baseline.back()->run_id == run;
}

/// A library, a driver or a lower clock slows the baseline's build too, and a busy machine widens every
/// interval. So a platform on which every case is far slower fails whatever its verdicts are.
void fail_far_slower_platforms(Comparison& comparison, const Criteria& criteria) {
  const double limit = std::max(0.25, criteria.threshold + 2 * criteria.drift.value_or(0));
  std::map<std::string, double> best;  // speedup, by platform
  for (const Finding& finding : comparison.findings) {
    if (!finding.is_timed()) continue;
    double& so_far = best[finding.pair.platform];
    const bool is_single_round = !finding.interval && finding.pair.row().round_ms.size() < 2;
    so_far = std::max(so_far, is_single_round ? 1 : finding.speedup_over_rows);
  }
  std::erase_if(best, [&](const auto& entry) { return !loses_more_than(entry.second, limit); });
  for (const auto& [platform, speedup] : best) {
    comparison.remarks.push_back(
        fmt::format("Every case is far slower than in BASE{}: by {:.0f}% or more. Check the libraries, the "
                    "driver, the clock and the machine's load.",
                    platform.empty() ? "" : " on " + one_line(platform), 100 / speedup - 100));
  }
  for (Finding& finding : comparison.findings) {
    if (!finding.is_timed() || !best.contains(finding.pair.platform)) continue;
    if (finding.verdict != Verdict::slower) finding.add_note("far slower than BASE's rows");
    finding.allowed =
        is_allowed(finding.pair, std::min(*finding.speedup, finding.speedup_over_rows), criteria);
    finding.fails_gate = !finding.allowed;
  }
}

void add_remarks(Comparison& comparison, const Criteria& criteria) {
  const auto& findings = comparison.findings;
  auto& remarks = comparison.remarks;
  if (const auto count = std::ranges::count_if(findings, &Finding::unverified); count > 0) {
    remarks.push_back(fmt::format("Unverified: {}, in which {}. `dnnsweep check` verifies a backend.",
                                  counted(count, "case"), why_unverified()));
  }
  if (std::ranges::any_of(findings, [](const Finding& each) {
        return each.verdict == Verdict::missing && each.pair.row().has_searched_batch();
      })) {
    remarks.emplace_back(
        "Rows of `batch: max` have the batch that each side found; join them with --base batch=max --new "
        "batch=max.");
  }
  if (comparison.added > 0)
    remarks.push_back(fmt::format("Only in NEW, and not judged: {}.", counted(comparison.added, "case")));
  for (const Allowance& allowance : criteria.allowances) {
    if (std::ranges::none_of(findings, [&](const Finding& each) { return allowance.names(each.pair); }))
      remarks.push_back(fmt::format("{}: {} names no case.", allowance.place, in_quotes(allowance.pattern)));
  }
}

}  // namespace

void Finding::set(const Speedup& found) {
  speedup = found.ratio;
  interval = found.interval;
  verdict = found.verdict;
}

void Finding::add_note(std::string_view text) { (note += note.empty() ? "" : "; ") += text; }

std::size_t Comparison::count(Verdict verdict) const {
  return std::ranges::count(findings, verdict, &Finding::verdict);
}

bool Comparison::passes_gate() const {
  return matched > 0 && std::ranges::none_of(findings, &Finding::fails_gate);
}

std::vector<Row> good_rows(const std::vector<Pair>& pairs, const Criteria& criteria) {
  std::set<const Row*> bad;
  for (const Finding& each : judge(pairs, criteria).findings) {
    if (Criteria().fails_on(each.verdict) || loses_more_than(each.speedup.value_or(1), criteria.threshold))
      bad.insert(&each.pair.row());
  }
  std::vector<Row> rows;
  for (const Pair& pair : pairs) {
    if (!bad.contains(&pair.row())) rows.push_back(pair.row());
  }
  return rows;
}

bool is_allowed(const Pair& pair, double speedup, const Criteria& criteria) {
  return std::ranges::any_of(criteria.allowances, [&](const Allowance& each) {
    return !(each.limit && loses_more_than(speedup, *each.limit)) && each.names(pair);
  });
}

Comparison judge(std::vector<Pair> pairs, const Criteria& criteria) {
  Comparison comparison{.metric = criteria.metric, .interleaved = true};
  comparison.added = std::erase_if(
      pairs, [](const Pair& pair) { return pair.baseline.empty() && !is_failure(pair.row().status); });
  comparison.findings.reserve(pairs.size());
  std::vector<Finding*> timed;
  std::vector<PairRounds> cases;  // one for each of those
  cases.reserve(pairs.size());
  for (Pair& pair : pairs) {
    Finding& finding = comparison.findings.emplace_back(std::move(pair));
    if (judge_without_times(finding, criteria.metric)) continue;
    PairRounds rounds = rounds_of(finding.pair, criteria.metric);
    finding.new_value = fastest_of(rounds.candidate);
    finding.speedup = finding.speedup_over_rows = fastest_of(rounds.baseline) / *finding.new_value;
    const WorkCheck work = check_all_runs(finding.pair);
    for (const std::string& note : work.notes) finding.add_note(note);
    if (work.mismatch) {
      finding.verdict = Verdict::mismatch;
      continue;
    }
    finding.unverified = work.unverified;
    comparison.interleaved &= shares_run(finding.pair);
    timed.push_back(&finding);
    cases.push_back(std::move(rounds));
  }

  comparison.moved = !comparison.interleaved && most_cases_moved(cases, criteria.threshold);
  const auto drift = comparison.moved ? criteria.drift : criteria.drift.value_or(0);
  const std::vector<Speedup> speedups = speedups_of(cases, criteria.threshold, drift);
  for (std::size_t i = 0; i < timed.size(); ++i) {
    timed[i]->set(speedups[i]);
    note_doubts(*timed[i], criteria);
  }
  return comparison;
}

Comparison conclude(Comparison comparison, const Criteria& criteria) {
  std::vector<Speedup> speedups;
  for (Finding& finding : comparison.findings) {
    if (finding.is_timed()) speedups.push_back({*finding.speedup, finding.interval, finding.verdict});
    finding.allowed = finding.is_timed() && finding.verdict != Verdict::same && finding.speedup < 1 &&
                      is_allowed(finding.pair, *finding.speedup, criteria);
    finding.fails_gate = !finding.allowed && criteria.fails_on(finding.verdict);
  }
  comparison.matched = speedups.size();
  if (!speedups.empty()) comparison.mean = mean_of(speedups, criteria.threshold);
  if (!comparison.interleaved) fail_far_slower_platforms(comparison, criteria);
  for (Finding& finding : comparison.findings) {
    if (finding.allowed) finding.add_note("allowed");
  }
  add_remarks(comparison, criteria);
  std::ranges::stable_sort(comparison.findings, {},
                           [](const Finding& each) { return severity(each.verdict, each.speedup); });
  return comparison;
}

}  // namespace dnnsweep
