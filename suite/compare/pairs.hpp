// Joining two sides by case.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/compare/metric.hpp"
#include "suite/compare/sides.hpp"
#include "suite/compare/unpaired.hpp"

namespace dnnsweep {

using PairTimes = std::pair<RunTimes, RunTimes>;  // the baseline's and the candidate's

struct RunRow {
  RowPointer row;
  std::size_t run = 0;  // which of its side's runs
  bool remeasured = false;
  /// How a new pass differed from the row's fingerprint.
  std::vector<std::string> mismatch_when_remeasured = {};
  std::shared_ptr<const Profile> profile = {};  // where the sides are profiles
};
using RunRows = std::vector<RunRow>;

/// A case with its rows on both sides, of which one may be empty. The user knows the baseline as BASE and the
/// candidate as NEW.
struct Pair {
  std::string platform = {};  // such as "threads=2", where a side holds the case more than once
  RunRows baseline = {};
  RunRows candidate = {};
  /// Unchanged cases, with the rounds that were re-measured beside this one's.
  std::vector<Pair> references = {};
  /// At most one: the baseline's build, where it is available to be interleaved with the candidate's.
  RunRows baseline_build = {};
  Metric metric = Metric::time;

  bool remeasured() const { return !candidate.empty() && candidate.back().remeasured; }
  /// The candidate's last row, or else the baseline's.
  const Row& row() const { return *(candidate.empty() ? baseline : candidate).back().row; }
  const std::string& id() const { return row().id; }
  /// The id and the platform.
  std::string name() const { return platform.empty() ? id() : id() + '/' + platform; }
  /// The same without the values that are defaults, for people.
  std::string short_name() const;
};

/// Rows are paired by their case without the `ignored` keys, and by as many of backend, threads, device and
/// card as it takes to tell the platforms within a file apart. Throws InputError where that leaves a choice.
std::vector<Pair> join(const Side& baseline, const Side& candidate, const std::vector<std::string>& ignored);

/// What the user asked to compare.
struct Selection {
  std::vector<std::string> files;     // BASE... NEW, or one that holds both sides
  std::vector<std::string> baseline;  // each a Selector
  std::vector<std::string> candidate;
  std::vector<std::string> ignored;      // a key by which both sides are selected is ignored as well
  std::vector<std::string> prices = {};  // see Prices
  Metric metric = Metric::time;
};

/// Reads, selects and joins. Throws InputError.
std::vector<Pair> read_pairs(const Selection& selection, const Warn& warn = {});

/// The last row whose status is `ok`, or else null.
const Row* last_timed(const RunRows& run_rows);

/// The median of all samples lies between the medians of the rounds, unless the row was edited. `step_ms` is
/// then believed, and the rounds only give the variance.
bool contradicts_rounds(const Row& row);

/// The rounds of the `ok` rows, in the unit of the pair's metric, which they must have. Both sides use the
/// same kind of time: each round's fastest sample if all rows have those, or else its median, or else
/// `step_ms` as a single round.
PairTimes times_of(const Pair& pair);

}  // namespace dnnsweep
