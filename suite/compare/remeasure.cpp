#include "suite/compare/remeasure.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "models/labels.hpp"
#include "suite/compare/provenance.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/results/library_text.hpp"
#include "suite/results/same_work.hpp"
#include "suite/results/statistics.hpp"

namespace dnnsweep {
namespace {

constexpr int rounds_in_a_pass = 3;

/// On a shared core, a short sample either meets another process's time slice or misses it. That lets
/// unpaired rounds find the quiet time, but it scatters the ratio of a pair. A long sample spans many slices.
constexpr Seconds paired_sample_time{0.05};

/// The row keeps its provenance and its fingerprint. It takes the outcome, and adds the rounds to its own.
void add_rounds(Row& row, const Row& again) {
  if (again.status != Status::ok) {
    row.status = again.status;
    row.message = "when re-measured: " + again.message;
    return;
  }
  for (const auto times : {&Row::round_ms, &Row::round_ms_min})
    (row.*times).insert((row.*times).end(), (again.*times).begin(), (again.*times).end());
  row.step_ms = median(row.round_ms);
}

Row without_rounds(Row row) {
  row.round_ms = row.round_ms_min = {};
  return row;
}

/// A slowdown must not be cleared by measuring something else.
void require_same_conditions(const Row& row, const Row& again) {
  constexpr auto must_match =
      name_list("device", "host", "isa", "suite_version", "library", "driver", "environment");
  if (again.status != Status::ok) return;
  if (row.hosts != again.hosts || (row.one_of_several_cards && row.device_id != again.device_id)) {
    throw InputError(
        fmt::format("cannot re-measure {} on {}: it was measured on other hosts or another card. Choose one "
                    "card with --device and --new device_id=ID, or compare without --remeasure",
                    label_of(row.spec), row.backend));
  }
  for (const auto& [column, then, now] : differences(row, again)) {
    if (std::ranges::count(must_match, column) == 0) continue;
    throw InputError(fmt::format(
        "cannot re-measure on {}: {} is {} here, but {} in the file. Compare where and as the file was "
        "measured, or without --remeasure",
        row.backend, column, now, then));
  }
}

/// The row's environment as its LD_PRELOAD entry, and the other entries.
std::pair<std::string_view, std::vector<std::string_view>> split_preload(const Row& row) {
  std::pair<std::string_view, std::vector<std::string_view>> parts;
  for (const std::string_view entry : split(row.environment, ';'))
    (entry.starts_with("LD_PRELOAD=") ? parts.first : parts.second.emplace_back()) = entry;
  return parts;
}

/// Whether `build` is what measured `baseline`. A build that does not inherit the candidate's LD_PRELOAD uses
/// it to load its own copies of the baseline's libraries, so the paths in it are no change.
bool is_same_setup(const Row& baseline, const Row& build, const Row& candidate) {
  const auto then = split_preload(baseline), now = split_preload(build);
  const bool preloads_its_own = !now.first.empty() && now.first != split_preload(candidate).first;
  const auto setup = [](const Row& row) {
    return std::tie(row.id, row.device, row.threads, row.isa, row.driver);
  };
  return setup(baseline) == setup(build) && may_be_same_library(baseline.library, build.library) &&
         then.second == now.second && (then.first == now.first || preloads_its_own);
}

/// One case's new rounds.
class Remeasurement {
 public:
  /// Points the pair to a row with both its old and its new rounds.
  Remeasurement(Pair& pair, bool interleaved, bool has_build, std::deque<Row>& storage)
      : baseline_(pair.baseline),
        interleaved_(interleaved),
        all_(storage.emplace_back(contradicts_rounds(pair.row()) ? without_rounds(pair.row()) : pair.row())),
        new_(without_rounds(all_)) {
    pair.candidate = {&all_};
    if (!has_build) return;
    build_ = &storage.emplace_back(interleaved ? without_rounds(*baseline_.back()) : new_);
    if (!interleaved) build_->backend = label_of_baseline_build(new_.backend);
  }

  std::size_t rounds() const { return new_.round_ms.size(); }
  bool is_paired() const { return build_ && build_->status == Status::ok && objection_.empty(); }

  void ask(Rows& rows) const {
    rows.push_back(&new_);
    if (is_paired()) rows.push_back(build_);
  }

  /// Takes its rows from the front of `again`.
  void take(std::span<const Row>& again) {
    const std::size_t count = is_paired() ? 2 : 1;
    require_same_conditions(new_, again[0]);
    if (count == 2 && interleaved_) require_same_conditions(*build_, again[1]);
    if (count == 2) take_build(again[1]);
    if (WorkCheck work = check_work(new_, again[0], "its first measurement"); work.mismatch)
      mismatch_ = fmt::format("NEW when re-measured: {}", fmt::join(work.notes, "; "));
    add_rounds(all_, again[0]);
    add_rounds(new_, again[0]);
    again = again.subspan(count);
  }

  /// The finding is against the baseline's rows. Returns whether it is now against the baseline's build.
  bool revise(Finding& finding, const Comparison& comparison, double threshold) const {
    if (!finding.is_timed()) return false;
    finding.add_note("re-measured in " + counted(rounds(), "round"));
    if (!mismatch_.empty()) {
      finding.set({*finding.speedup, {}, Verdict::mismatch});
      finding.add_note(mismatch_);
    } else if (is_paired()) {
      const Speedup paired = paired_speedup(*build_, new_, threshold, comparison.findings.size());
      // Other load is no explanation if both builds are slow in this case while most cases are not.
      if (interleaved_ || comparison.moved || finding.verdict != Verdict::slower ||
          paired.verdict == Verdict::slower) {
        finding.set(paired);
        finding.add_note("interleaved with BASE's build");
        return true;
      }
      finding.add_note("slower than the baseline, though not significantly slower than BASE's build");
    } else if (build_ && build_->status != Status::ok) {
      finding.quotes.push_back({"BASE's build was left out", build_});
    } else if (build_) {
      finding.add_note("BASE's build was left out: " + objection_);
    }
    return false;
  }

 private:
  void take_build(const Row& again) {
    add_rounds(*build_, again);
    if (again.status != Status::ok) return;
    // The runs of a baseline may each have had another build of the library, and this build is one of them.
    if (std::ranges::none_of(baseline_, [&](const Row* row) { return is_same_setup(*row, again, all_); })) {
      objection_ = "its instruction set, library, driver, environment, device or case is not BASE's";
    } else if (check_work(*last_timed(baseline_), again).mismatch) {
      objection_ = "it does other work than BASE did";
    }
  }

  Rows baseline_;
  bool interleaved_;
  Row& all_;
  Row new_;
  Row* build_ = nullptr;   // the new rounds of the baseline's build
  std::string objection_;  // to the build
  std::string mismatch_;
};

bool is_cleared(const Finding& finding, const Criteria& criteria) {
  return finding.verdict == Verdict::same || finding.verdict == Verdict::faster ||
         is_allowed(finding.pair, *finding.speedup, criteria);
}

/// A slowdown that both builds share passes the gate, so its size must be stated.
void remark_on_shared_slowdown(Comparison& comparison, double threshold) {
  std::vector<double> shared;
  for (const Finding& finding : comparison.findings) {
    if (finding.is_timed()) shared.push_back(finding.speedup_over_rows / *finding.speedup);
  }
  if (comparison.interleaved || shared.empty() || !loses_more_than(geometric_mean(shared), threshold)) return;
  comparison.remarks.push_back(fmt::format(
      "BASE's build now has a mean speedup of {:.3f} over its own rows, so the machine has slowed.",
      geometric_mean(shared)));
}

}  // namespace

Comparison compare_and_remeasure(std::vector<Pair> pairs, const Criteria& criteria, const RemeasurePlan& plan,
                                 const MeasureAgain& measure_again, std::deque<Row>& storage) {
  using Clock = std::chrono::steady_clock;
  // The added cases come last, so that a finding has its pair's index.
  std::ranges::stable_partition(pairs, [](const Pair& pair) { return !pair.baseline.empty(); });
  // New rounds are measured at another time, so a slow run no longer explains a change.
  Criteria after_waiting = criteria;
  after_waiting.drift = criteria.drift.value_or(0);
  std::map<std::size_t, Remeasurement> remeasured;
  auto start = Clock::now();  // of the patience
  for (std::size_t rounds = 0;; rounds += rounds_in_a_pass) {
    if (rounds < plan.rounds + rounds_in_a_pass) start = Clock::now();
    const bool patient = Clock::now() - start < plan.patience;
    Comparison comparison = judge(pairs, rounds == 0 ? criteria : after_waiting);
    std::vector<Remeasurement*> open;
    for (std::size_t i = 0; i < comparison.findings.size(); ++i) {
      Finding& finding = comparison.findings[i];
      auto found = remeasured.find(i);
      const bool paired =
          found != remeasured.end() && found->second.revise(finding, comparison, criteria.threshold);
      if (!finding.is_timed()) continue;
      const bool has_build = comparison.interleaved || plan.baseline_builds.contains(pairs[i].row().backend);
      // On a busy machine a slower case looks faster if only its run had a quiet round, so the build checks
      // it.
      const bool is_unconfirmed = has_build && !comparison.interleaved && found == remeasured.end() &&
                                  finding.verdict == Verdict::faster;
      if (is_cleared(finding, criteria) && !is_unconfirmed) continue;
      const bool looks_slower = loses_more_than(*finding.speedup, criteria.threshold);
      if (found == remeasured.end()) {
        if (!looks_slower && !has_build && !criteria.strict) continue;
        found = remeasured.try_emplace(i, pairs[i], comparison.interleaved, has_build, storage).first;
      }
      // Without the baseline's build, only waiting tells a slowdown from a noisy neighbour. With it, each
      // pass is another chance to be significant, so stopping early takes a whole interval beyond the
      // threshold.
      const bool is_open =
          looks_slower && !(paired && loses_more_than(finding.interval.value().high, criteria.threshold));
      if (found->second.rounds() < plan.rounds || (patient && is_open)) open.push_back(&found->second);
    }
    if (open.empty()) {
      remark_on_shared_slowdown(comparison, criteria.threshold);
      return conclude(std::move(comparison), criteria);
    }

    Rows rows;
    for (const Remeasurement* each : open) each->ask(rows);
    const bool paired = std::ranges::any_of(open, &Remeasurement::is_paired);
    const std::vector<Row> again =
        measure_again(rows, rounds_in_a_pass, paired ? paired_sample_time : Seconds());
    std::span rest(again);
    for (Remeasurement* each : open) each->take(rest);
  }
}

}  // namespace dnnsweep
