// The progress of a sweep, on standard error.
#pragma once

#include <set>
#include <span>
#include <string>

#include "suite/measure/progress.hpp"

namespace dnnsweep {

/// On a terminal, one line that is redrawn. In a log, a plain line at growing intervals. Nothing with
/// --quiet.
class ProgressDisplay {
 public:
  /// `unit` names what Progress::rounds counts.
  explicit ProgressDisplay(std::span<const Case> cases, std::string unit = "rounds");
  ~ProgressDisplay();
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const Progress& progress);

 private:
  std::string varying_part(const Case& spec) const;
  void draw(const Progress& progress) const;

  std::string unit_;
  bool redraws_;
  std::set<std::pair<std::string_view, Key>> varying_keys_;  // among the cases of each name, or else model
  Seconds next_log_line_{};
};

}  // namespace dnnsweep
