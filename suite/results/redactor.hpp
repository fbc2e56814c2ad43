// Removing what is private from the outputs that are made to be shared.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "suite/results/profile.hpp"
#include "suite/results/row.hpp"

namespace dnnsweep {

/// Replaces folders, and the values of variables that do not explain a speed, by `hidden-1`, `hidden-2` and
/// so on. Equal texts get the same number, so what differed still differs. Use one for a whole document.
class Redactor {
 public:
  /// "cannot open /home/ann/lib.so" becomes "cannot open hidden-1/lib.so".
  std::string text(std::string_view raw);
  /// The row's message without the worker's stderr tail, paths and the values of variables.
  std::string message(const Row& row);

  void apply(Row& row);
  void apply(Profile& profile);

 private:
  std::string hidden(std::string_view secret);
  std::string path(std::string_view raw);
  std::string value(std::string_view name, std::string_view raw);
  std::string options(std::string_view raw, char separator, char assignment);
  std::string assignments(std::string_view raw);
  const std::string& environment(const std::string& raw);
  const std::string& repeated_text(const std::string& raw);

  std::map<std::string, std::size_t, std::less<>> numbers_;
  std::map<std::string, std::string> environments_, texts_;  // caches, as most rows have the same ones
};

/// A name for each input file, without its folders. Files of the same name keep their paths if those stay
/// below the working folder, and are numbered otherwise, as in "run.csv (2)".
std::vector<std::string> shareable_names(const std::vector<std::string>& paths);

}  // namespace dnnsweep
