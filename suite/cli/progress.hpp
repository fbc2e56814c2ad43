// How far a sweep has come, on standard error.
#pragma once

#include <optional>
#include <string>

#include "suite/measure/progress.hpp"

namespace dnnsweep {

/// On a terminal, one line that is redrawn. In a log, a plain line now and then.
class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay() { clear(); }
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const Progress& progress);
  /// Prints a line that stays.
  void say(const std::string& line);
  void clear();

 private:
  bool terminal_;
  bool drawn_ = false;
  Seconds next_plain_line_{};
};

}  // namespace dnnsweep
