// How small a change a machine resolves, from several runs of one build.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "suite/compare/join.hpp"
#include "suite/io/screen.hpp"

namespace dnnsweep {

/// For one way of comparing. A change is resolved if the test detects it with a power of 90%.
struct Resolution {
  double change = 0;                      // as a fraction, with the rounds that were measured
  std::optional<int> rounds_needed = {};  // to resolve the threshold; absent if no number of rounds would
};

struct CaseCalibration {
  Pair pair;
  double round_noise = 0;
  double run_noise = 0;
  Resolution in_one_run;   // two builds, interleaved
  Resolution across_runs;  // a further run against these as its baseline
};

struct Calibration {
  double threshold = 0;
  std::size_t runs = 0;
  std::vector<CaseCalibration> cases = {};  // the least resolved first
  std::size_t left_out = 0;                 // cases without two runs of two rounds
  double drift = 0;                         // the median case's range_of()

  // From comparing some of the runs, each with all the others, without re-measuring.
  std::size_t compared = 0;
  std::size_t alarms = 0;  // runs with a `slower`
  double inconclusive_share = 0;
};

/// Throws InputError unless some case has two runs of two rounds.
Calibration calibrate(const Side& runs, double threshold);

/// The figures of each case, followed by the conclusions.
std::string format_calibration(const Calibration& calibration, const Screen& screen);
/// `measured` says that the runs were measured for it, so that no file has them.
std::string calibration_csv(const Calibration& calibration, bool measured);

}  // namespace dnnsweep
