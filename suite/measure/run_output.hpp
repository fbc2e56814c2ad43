// Writing a run's rows, with what only the other rows of the run can tell of each.
#pragma once

#include <map>
#include <unordered_map>

#include "suite/measure/resume.hpp"

namespace dnnsweep {

/// Two rows of a case that are a mismatch both say so in `message`, and a platform's rows all get the
/// ceilings that were measured last. Rows that are in a file already are revised for this. A stream cannot
/// be, so its rows are held until their case is complete, and keep their ceilings.
class RunOutput {
 public:
  /// `warn` is told of each mismatch. The file must outlive this object.
  RunOutput(ResultsFile& file, std::span<const Case> cases, std::span<const Platform> platforms,
            const Finished& finished, Warn warn);

  void add(Row row, const ResultsFile::RowTest& replaces = {});
  /// Writes the rows that are still held.
  void flush();

  /// Also among the rows that the file was resumed with.
  bool has_mismatch() const { return has_mismatch_; }

 private:
  struct OpenCase {
    std::ptrdiff_t rows_left = 0;
    std::vector<Row> rows;
  };
  /// The platform, the machine, the precision and the ranks.
  using CeilingsKey = std::tuple<PlatformKey, std::string, Precision, std::int64_t>;

  static CeilingsKey ceilings_key(const Row& row);
  void report(const Row& row, const std::string& note);
  void share_ceilings(const Row& row);
  void release(const OpenCase& open);

  ResultsFile& file_;
  Warn warn_;
  std::unordered_map<std::string, OpenCase> open_cases_;  // by the id of the request
  std::map<CeilingsKey, std::pair<double, double>> ceilings_;
  bool has_mismatch_ = false;
};

}  // namespace dnnsweep
