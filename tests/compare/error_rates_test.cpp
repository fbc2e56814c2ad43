// The gate's false alarms and catches, and what calibrating predicts, on recorded and on simulated nights.
#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "suite/compare/calibration.hpp"
#include "suite/compare/remeasure.hpp"
#include "suite/io/input_error.hpp"
#include "suite/results/columns.hpp"
#include "tests/compare/synthetic_rows.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {
namespace {

/// Five real runs of the `nightly` preset with one build, on a shared host. Their rounds have two modes, up
/// to 40% apart, and three cases of the fourth night have no fast round.
RunRows recorded_night(int number) {
  return read_results(source_dir() / fmt::format("tests/compare/nights/{}.csv", number));
}

TEST(RecordedNights, GiveNoFalseAlarmAndShowASlowdownBetweenNightsWithFastRounds) {
  for (int from = 1; from <= 5; ++from) {
    for (int to = 1; to <= 5; ++to) {
      if (from == to) continue;
      const RunRows baseline = recorded_night(from), candidate = recorded_night(to);
      EXPECT_TRUE(Judged(baseline, candidate).passes_gate()) << from << " to " << to;
      for (std::size_t i = 0; from != 4 && to != 4 && i < candidate.size(); ++i) {
        RunRows slowed = candidate;
        for (double& time : slowed[i].round_ms_min) time *= 1.2;
        EXPECT_EQ(Judged(baseline, slowed).count(Verdict::slower), 1)
            << from << " to " << to << ", case " << i;
      }
    }
  }
}

/// Runs drift by 1.5% and their rounds scatter by 2%. A fifth of the rounds meet a burst of up to 40%.
class SharedMachine {
 public:
  RunRows measure(const std::vector<int>& cases, int rounds, int slowed) {
    const double drift = 0.015 * normal();
    RunRows rows;
    for (const int layers : cases) {
      std::vector<double> times(rounds);
      for (double& time : times) {
        time = (layers == slowed ? 12 : 10) * std::exp(drift + 0.02 * normal());
        if (uniform() < 0.2) time *= 1 + 0.4 * uniform();
      }
      rows.push_back(timed(layers, times));
    }
    return rows;
  }

  RunRows night(int slowed = 0) { return measure({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, 5, slowed); }

  /// The counts of `slower` and `same`.
  std::pair<std::size_t, std::size_t> gate(int slowed) {
    std::deque<Row> storage;
    auto pairs = pairs_of({night(), night(), night(), night(), night()}, night(slowed));
    const Comparison comparison = compare_and_remeasure(
        pairs, {}, {.patience = {}},
        [&](const auto& rows, int rounds, Seconds) {
          std::vector<int> cases(rows.size());
          std::ranges::transform(rows, cases.begin(), [](const Row* row) { return row->spec[Key::layers]; });
          return measure(cases, rounds, slowed);
        },
        storage);
    return {comparison.count(Verdict::slower), comparison.count(Verdict::same)};
  }

 private:
  // The standard's distributions differ between libraries.
  double uniform() { return (static_cast<double>(random_()) + 0.5) / 0x1p32; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  }

  std::mt19937 random_{1};
};

TEST(Gate, MeetsItsTargetsOnASimulatedSharedMachine) {
  SharedMachine machine;
  std::size_t alarms = 0;
  std::size_t same = 0;
  std::size_t caught = 0;
  for (int trial = 0; trial < 100; ++trial) {
    const auto [slower, unchanged] = machine.gate(0);
    alarms += slower > 0;
    same += unchanged;
    caught += machine.gate(1 + trial % 12).first == 1;
  }
  EXPECT_LE(alarms, 5);
  EXPECT_GE(caught, 90);
  EXPECT_GE(same, 540);  // of 1,200; five noisy rounds leave many intervals too wide for `same`
}

TEST(Calibration, NamesAChangeThatIsThenCaughtAndRoundsThatGrowAsTheThresholdFalls) {
  SharedMachine machine;
  const Side runs = side_of({machine.night(), machine.night(), machine.night(), machine.night()}, "run");
  const Calibration calibration = calibrate(runs, 0.05);
  ASSERT_EQ(calibration.cases.size(), 12);
  const CaseCalibration& typical = calibration.cases[6];
  std::vector<double> noise(12);
  std::ranges::transform(calibration.cases, noise.begin(), &CaseCalibration::round_noise);
  EXPECT_GT(median(noise), 0.01);
  EXPECT_LT(median(noise), 0.04);
  const double ratio =
      1.0 * *calibrate(runs, 0.01).cases[6].in_one_run.rounds_needed / *typical.in_one_run.rounds_needed;
  EXPECT_NEAR(ratio, 24, 3);  // the error falls with the root of the rounds

  int caught = 0;
  for (int trial = 0; trial < 120; ++trial) {
    const CaseCalibration& slowed = calibration.cases[trial % 12];
    const auto layers = static_cast<int>(slowed.pair.row().spec[Key::layers]);
    RunRows candidate = machine.night();
    for (double& time : candidate[layers - 1].round_ms_min) time *= 1 + slowed.across_runs.change;
    const Judged judged(join(runs, side_of({candidate}, "new"), {}));
    caught += judged[layers].verdict == Verdict::slower;
  }
  EXPECT_GE(caught, 96);  // nine in ten, less what 120 trials may stray
  EXPECT_THROW(calibrate(side_of({machine.night()}, "run"), 0.05), InputError);
}

TEST(Calibration, CountsTheAlarmsOfEachRunAgainstTheOthers) {
  for (const int count : {6, 70}) {  // all are compared, or the last 32
    SharedMachine machine;
    std::vector<RunRows> nights(count);
    for (int i = 0; i < count; ++i) nights[i] = machine.night();
    for (double& time : nights[count - 4][4].round_ms_min) time *= 2;
    nights[3].erase(nights[3].begin());
    nights[4][1] = ended(2, Status::crashed);
    const Side runs = side_of(nights, "run");
    std::size_t alarms = 0;
    double inconclusive = 0;
    const int compared = std::min(count, 32);
    for (int i = count - compared; i < count; ++i) {
      Side others = runs;
      others.erase(others.begin() + i);
      const Judged judged(join(others, {runs[i]}, {}));
      alarms += judged.count(Verdict::slower) > 0;
      inconclusive += static_cast<double>(judged.count(Verdict::inconclusive)) / 12 / compared;
    }
    const Calibration calibration = calibrate(runs, 0.05);
    EXPECT_GE(alarms, 1);
    EXPECT_EQ(calibration.alarms, alarms);
    EXPECT_NEAR(calibration.inconclusive_share, inconclusive, 1e-12);
  }
}

}  // namespace
}  // namespace dnnsweep::testing
