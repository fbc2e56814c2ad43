#include "suite/compare/retrial.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace dnnsweep {
namespace {

/// Of the rounds. On a shared machine, the mean of these strays less than any one quantile.
constexpr double fastest_share = 0.2;
/// A burst covers several rounds, so recorded runs stray this much further than independent rounds would.
constexpr double burstiness = 1.2;

using Moment = std::pair<std::size_t, std::size_t>;  // a run, and a round of it
using Series = std::map<Moment, double>;             // logarithms of times
using Sides = std::array<Series, 2>;                 // BASE's and NEW's

Series series_of(std::span<const Rounds> runs) {
  Series series;
  for (const Rounds& run : runs) {
    for (std::size_t i = 0; i < run.times.size(); ++i) series[{run.run, i}] = std::log(run.times[i]);
  }
  return series;
}

Sides sides_of(const BothSides& rounds) {
  return {series_of(rounds.first), series_of(std::span(rounds.second).last(1))};
}

double count_of(const Series& series) { return static_cast<double>(series.size()); }

double mean_of(const Series& series) {
  double sum = 0;
  for (const auto& [moment, value] : series) sum += value;
  return sum / count_of(series);
}

double deviation_of(const Series& series) {
  const double mean = mean_of(series);
  double squares = 0;
  for (const auto& [moment, value] : series) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / std::max(count_of(series) - 1, 1.0));
}

/// Each round's influence on the mean of the fastest `share`. The mean of the result is that mean, and its
/// standard error is that mean's too.
Series influence_of(Series series, double share) {
  std::vector<double> values;
  for (const auto& [moment, value] : series) values.push_back(value);
  const auto fast = static_cast<std::ptrdiff_t>(share * count_of(series));
  const auto first_slow = values.begin() + std::min(fast, std::ssize(values) - 1);
  std::ranges::nth_element(values, first_slow);
  for (auto& [moment, value] : series) value = *first_slow + std::min(value - *first_slow, 0.0) / share;
  return series;
}

/// How much slower NEW's fastest rounds are than BASE's, as logarithms.
struct Shift {
  double own = 0;
  double shared = 0;  // the controls'
  double error = 0;
  double least_error = 0;  // BASE's, which more new rounds do not reduce
  double fresh_error = 0;
};

/// How many times as much as its controls a case suffers from neighbours, by the baseline's rounds.
double sensitivity_of(const Retrial& retrial) {
  constexpr double least_spread = 0.2;  // so that narrow rounds, which show little of it, give about 1
  double of_controls = 0;
  for (const BothSides& control : retrial.controls)
    of_controls += spread_of(control.first) / static_cast<double>(retrial.controls.size());
  return (spread_of(retrial.rounds.first) + least_spread) / (of_controls + least_spread);
}

Shift shift_of(Sides sides, std::span<const BothSides> controls = {}, double sensitivity = 1) {
  const double fewest = std::min(count_of(sides[0]), count_of(sides[1]));
  const double share = std::clamp(2 / fewest, fastest_share, 1.0);
  for (Series& series : sides) series = influence_of(std::move(series), share);
  Shift shift{.own = mean_of(sides[1]) - mean_of(sides[0])};

  // A burst that the controls met in the same round adds nothing to the error.
  const double weight = 1 / static_cast<double>(std::max<std::size_t>(controls.size(), 1));
  for (const BothSides& rounds : controls) {
    const Sides control = sides_of(rounds);
    for (const std::size_t side : {0, 1}) {
      const Series influence = influence_of(control.at(side), share);
      const double level = mean_of(influence);
      shift.shared += weight * (side == 0 ? -level : level);
      for (auto& [moment, value] : sides.at(side)) {
        if (influence.contains(moment)) value -= sensitivity * weight * (influence.at(moment) - level);
      }
    }
  }
  shift.own -= sensitivity * shift.shared;

  const auto noise_of = [](const Series& side) {
    return burstiness * std::max(deviation_of(side), least_noise);
  };
  // A side's few fast rounds may agree by luck, so the noisier side stands for both.
  const double noise = std::max(noise_of(sides[0]), noise_of(sides[1]));
  shift.fresh_error = noise / std::sqrt(count_of(sides[1]));
  shift.error = std::hypot(noise / std::sqrt(count_of(sides[0])), shift.fresh_error);
  shift.least_error = noise_of(sides[0]) / std::sqrt(count_of(sides[0]));
  return shift;
}

struct Standard {
  double speedup = 1;
  double limit = 0;  // the threshold, as a logarithm
  double ratio = 0;  // see critical_ratio
};

/// `lasting` is a standard error that no number of rounds reduces.
Change judge(const Shift& shift, double lasting, const Standard& standard) {
  const auto [speedup, limit, ratio] = standard;
  const double slowdown = -std::log(speedup);
  const double least_margin = ratio * std::hypot(shift.least_error, lasting);
  const double margin = ratio * std::hypot(shift.error, lasting);
  Change change{.speedup = speedup,
                .interval = interval_of(slowdown, shift.own, margin, shift.shared),
                .suspect = shift.own + shift.fresh_error > std::max(limit, least_margin)};
  if (std::min(slowdown, shift.own) > limit && change.interval->high < 1) change.verdict = Verdict::slower;
  if (std::max(slowdown, shift.own) < -limit && change.interval->low > 1) change.verdict = Verdict::faster;
  if (std::abs(slowdown) <= limit) change.verdict = Verdict::same;
  return change;
}

}  // namespace

Change judge_again(const Retrial& retrial, double speedup, double threshold) {
  const Sides sides = sides_of(retrial.rounds);
  const double freedom = freedom_of(count_of(sides[0]) + count_of(sides[1]));
  const Standard standard{speedup, std::log1p(threshold), critical_ratio(freedom, retrial.cases)};

  Shift shift = shift_of(sides, retrial.controls, sensitivity_of(retrial));
  double lasting = retrial.lasting_noise;
  if (retrial.controls.empty()) {
    shift.shared = retrial.drifted;
    shift.own -= retrial.drifted;
  } else {
    shift.shared = std::max(shift.shared, 0.0);
    lasting *= std::sqrt(1 + 1 / static_cast<double>(retrial.controls.size()));  // they have theirs too
  }
  Change change = judge(shift, lasting, standard);

  if (retrial.drift_if_alone && change.verdict != Verdict::slower) {
    lasting = std::hypot(retrial.lasting_noise, *retrial.drift_if_alone / standard.ratio);
    const Change alone = judge(shift_of(sides), lasting, standard);
    if (alone.verdict == Verdict::slower) change = alone;
    change.suspect |= alone.suspect;
  }
  if (std::min(sides[0].size(), sides[1].size()) < 2) {
    change = {.speedup = speedup, .suspect = change.suspect};  // one round shows no noise
  }
  if (!retrial.controls.empty()) change.controls_slowdown = std::expm1(shift.shared);
  return change;
}

}  // namespace dnnsweep
