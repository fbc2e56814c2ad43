// The one join: the rows of a baseline and of a candidate, paired by case.
#pragma once

#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep {

using Rows = std::vector<const Row*>;

struct Source {
  std::string name;  // for messages
  Rows rows = {};
};

/// Several sources, or several rows of a case in one, are several runs.
using Side = std::vector<Source>;

/// A case with its runs on both sides, of which one may have none. The user knows the baseline as BASE and
/// the candidate as NEW.
struct Pair {
  std::string platform = {};  // such as "threads=2", where a side holds the case more than once
  Rows baseline = {};
  Rows candidate = {};  // at most one, the newest

  /// The candidate's row, or else the baseline's last.
  const Row& row() const { return *(candidate.empty() ? baseline : candidate).back(); }
  /// The id and the platform.
  std::string name() const;
  /// The same for people, with label_of() in place of the id.
  std::string short_name() const;
};

/// Pairs rows by their case without the `ignored` keys, and by as many of backend, threads, device and card
/// as it takes to tell the platforms within a source apart. Throws InputError where that leaves a choice.
std::vector<Pair> join(const Side& baseline, const Side& candidate,
                       const std::vector<std::string>& ignored = {});

/// Of a case's rows the newest counts, or else the last: sets `newest` to `row` unless that is older.
void keep_newer(const Row*& newest, const Row* row);

/// The last row whose status is `ok`, or else null.
const Row* last_timed(const Rows& rows);

}  // namespace dnnsweep
