// Resuming an earlier run's results file.
#pragma once

#include <set>
#include <span>

#include "suite/results/results_file.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// Throws InputError if the file was measured with another method, or a backend's rows on another device or
/// with other software. The timeout may differ, and so may the software of the failures that are `retried`.
/// Returns warnings of rows that this run does not add to.
std::vector<std::string> check_resumable(const ResultsFile& file, std::span<const Platform> platforms,
                                         const Method& method, const ResultsFile::RowTest& retried);

/// The pairs of case and platform that have a row.
class Finished {
 public:
  /// Rows that are `ignored` do not count.
  explicit Finished(std::span<const Row> rows, const ResultsFile::RowTest& ignored = {});

  bool contains(const Case& spec, const Platform& platform) const;

 private:
  std::set<std::string> attempts_;  // see attempt_of()
};

/// The failure rows that --retry-failed measures again: those of these cases on these platforms.
class Retries {
 public:
  Retries(std::span<const Case> cases, std::span<const Platform> platforms);

  bool contains(const Row& row) const;
  bool replaces(const Row& row, const Row& old) const;
  /// Whether the row is one of them and its replacement is among the `finished` already.
  bool is_replaced(const Row& row, const Finished& finished) const;

 private:
  std::set<std::string> ids_;
  std::span<const Platform> platforms_;
};

}  // namespace dnnsweep
