// The verdicts on all pairs, their mean, and the gate's decision.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "suite/compare/allowances.hpp"
#include "suite/compare/speedup.hpp"

namespace dnnsweep {

struct Criteria {
  double threshold = 0.05;
  std::optional<double> drift = {};  // absent: as the rounds show it
  bool strict = false;               // `inconclusive` fails the gate too
  std::vector<Allowance> allowances = {};
  Metric metric = Metric::time;

  bool fails_on(Verdict verdict) const {
    return verdict == Verdict::inconclusive ? strict : verdict != Verdict::same && verdict != Verdict::faster;
  }
};

/// A row whose status and message belong in a note. They are kept apart from it, so that they can be
/// redacted.
struct Quote {
  std::string_view label;  // such as "NEW"
  const Row* row = nullptr;
};

struct Finding {
  Pair pair;
  Verdict verdict = Verdict::inconclusive;
  std::optional<double> speedup = {};
  std::optional<Interval> interval = {};
  std::optional<double> new_value =
      {};  // the candidate's fastest round, for an example, in the metric's unit
  /// The speedup over the baseline's rows, also where `speedup` is over its build.
  double speedup_over_rows = 1;
  bool lacks_metric = false;
  bool unverified = false;  // see WorkCheck
  bool noisy = false;       // the medians point the other way
  bool allowed = false;
  bool fails_gate = false;
  std::string note = {};
  std::vector<Quote> quotes = {};

  /// Whether both sides have times for the same work.
  bool is_timed() const { return speedup && verdict != Verdict::mismatch; }
  void set(const Speedup& found);
  void add_note(std::string_view text);
};

struct Comparison {
  std::vector<Finding> findings = {};  // the worst first
  std::size_t matched = 0;             // findings that are timed
  std::optional<Speedup> mean = {};    // of those
  Metric metric = Metric::time;
  std::size_t added = 0;     // cases that only the candidate has, and that did not fail
  bool interleaved = false;  // the sides were measured in one run
  bool moved = false;        // they were not, and most_cases_moved() holds
  std::vector<std::string> remarks = {};

  std::size_t count(Verdict verdict) const;
  bool passes_gate() const;
};

/// The first half of compare(): a finding for each pair but the added ones, in their order.
Comparison judge(std::vector<Pair> pairs, const Criteria& criteria);
/// The second half: the mean, the gate's decisions, the remarks and the order.
Comparison conclude(Comparison comparison, const Criteria& criteria);

inline Comparison compare(std::vector<Pair> pairs, const Criteria& criteria = {}) {
  return conclude(judge(std::move(pairs), criteria), criteria);
}

/// The candidate's last row of each pair, unless it is slower than the threshold, a failure or a mismatch.
std::vector<Row> good_rows(const std::vector<Pair>& pairs, const Criteria& criteria);

/// Whether the allowances accept this speedup of the pair.
bool is_allowed(const Pair& pair, double speedup, const Criteria& criteria);

}  // namespace dnnsweep
