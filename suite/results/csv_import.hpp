// Other people's CSV as rows, given which of its columns hold which keys.
#pragma once

#include "suite/results/imported.hpp"

namespace dnnsweep {

/// The options as typed.
struct CsvMapping {
  std::vector<std::string> columns;     // KEY=COLUMN
  std::vector<std::string> constants;   // KEY=VALUE
  std::vector<std::string> conditions;  // each a Condition
  bool skip_invalid = false;
};

struct ImportedRows {
  std::vector<Row> rows;
  std::vector<std::string> notes;  // for the user: what was passed over, and the defaults that were taken
};

/// Summary rows are passed over. Of several rows of one case and platform, the first with a time is kept.
/// Throws InputError.
ImportedRows import_csv(const std::string& path, const PublishedPlatform& platform, CsvMapping mapping);

}  // namespace dnnsweep
