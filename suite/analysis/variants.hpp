// Groups rows by platform, precision and software, and gives each group a short, unique name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "suite/results/row.hpp"

namespace dnnsweep::analysis {

struct ResultFile {
  std::string name;
  std::vector<Row> rows;
};

/// The optional fields by which variants are also distinguished: the values of `--split`.
enum class Split { host, tags, suite_version, run_id, file };
constexpr auto names(Split) { return name_list("host", "tags", "suite_version", "run_id", "file"); }

/// The rows that have the same PlatformKey and also the same precision, library, driver, instruction set,
/// environment and source. The page and the weights file label each variant as a platform.
struct PlatformVariant {
  std::string name = {};              // unique
  std::size_t thread_group = 0;       // the index of the first variant that differs only in threads
  std::size_t trend_group = 0;        // the index of the first that differs only in versions, run or file
  bool has_max_threads = true;        // no variant of its thread group has more threads
  std::vector<const Row*> rows = {};  // in the order of the files; never empty
};

/// In the order of their first rows. Exactly two files that contain the same case on the same variant are
/// treated as a baseline and a candidate, and are split by file unless other splits are given. Likewise, a
/// file that has a case from several hosts is split by host.
std::vector<PlatformVariant> find_variants(std::span<const ResultFile> files, std::span<const Split> splits);

}  // namespace dnnsweep::analysis
