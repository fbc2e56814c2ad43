#include "suite/compare/retrial.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

namespace dnnsweep {
namespace {

/// The differences grow with the square of the rounds, so a long history counts with its latest.
constexpr std::size_t most_rounds = 500;

using Moment = std::pair<std::size_t, std::size_t>;  // a run, and a round of it
using Series = std::map<Moment, double>;             // logarithms of times

Series series_of(std::span<const Rounds> runs) {
  Series series;
  for (const Rounds& run : runs) {
    for (std::size_t i = 0; i < run.times.size(); ++i) series[{run.run, i}] = std::log(run.times[i]);
  }
  return series;
}

std::array<Series, 2> series_of(const BothSides& sides) {
  return {series_of(sides.first), series_of(std::span(sides.second).last(1))};
}

/// Each value less the machine's at that moment.
std::vector<double> values_of(const Series& series, const Series& machine = {}) {
  std::vector<double> values;
  for (const auto& [moment, value] : series) {
    values.push_back(value - (machine.contains(moment) ? machine.at(moment) : 0));
  }
  return values;
}

/// For each side, how much slower than usual the controls ran at each moment.
std::array<Series, 2> machine_by(const std::vector<BothSides>& controls) {
  std::array<Series, 2> machine;
  for (const BothSides& control : controls) {
    const auto sides = series_of(control);
    const double usual = quantile(values_of(sides[0]), 0.5);
    for (const std::size_t side : {0, 1}) {
      for (const auto& [moment, value] : sides.at(side))
        machine.at(side)[moment] += (value - usual) / static_cast<double>(controls.size());
    }
  }
  return machine;
}

double fast_end_of(const Series& series) { return quantile(values_of(series), fast_end_of_rounds); }

}  // namespace

Shift shift_between(std::span<const double> from, std::span<const double> to) {
  from = from.last(std::min(from.size(), most_rounds));
  to = to.last(std::min(to.size(), most_rounds));
  std::vector<double> differences;
  for (const double before : from) {
    for (const double after : to) differences.push_back(after - before);
  }
  // Mann and Whitney's statistic, as a share of all differences, has this standard deviation.
  const auto count = static_cast<double>(differences.size());
  const double deviation = std::sqrt(static_cast<double>(from.size() + to.size() + 1) / (12 * count));
  constexpr double reach = 1.5;  // in deviations; farther out, a few slow rounds would set the error
  const double width =
      quantile(differences, 0.5 + reach * deviation) - quantile(differences, 0.5 - reach * deviation);
  return {quantile(differences, 0.5), width / (2 * reach)};
}

Change judge_again(const Retrial& retrial, double speedup, double threshold) {
  const auto [base, fresh] = series_of(retrial.rounds);
  const auto [then, now] = machine_by(retrial.controls);
  const Shift shift = shift_between(values_of(base, then), values_of(fresh, now));

  Change change{.speedup = speedup};
  double own = shift.size;
  double shared = retrial.drifted;
  double lasting = retrial.lasting_noise;
  if (retrial.controls.empty()) {
    own -= shared;
  } else {
    shared = std::max(fast_end_of(now) - fast_end_of(then), 0.0);
    change.machine_slowdown = std::expm1(shared);
    lasting *= std::sqrt(1 + 1 / static_cast<double>(retrial.controls.size()));  // they have theirs too
  }
  const double error = std::hypot(std::max(shift.error, least_noise), lasting);
  const double ratio =
      critical_ratio(freedom_of(static_cast<double>(base.size() + fresh.size())), retrial.cases);
  const double slowdown = -std::log(speedup);
  const double limit = std::log1p(threshold);
  change.suspect = own + shift.error / 2 > limit;
  if (std::min(base.size(), fresh.size()) < 2) return change;  // one round shows no noise

  change.interval = interval_of(slowdown, own, ratio * error, shared);
  if (std::min(slowdown, own) > limit && change.interval->high < 1) change.verdict = Verdict::slower;
  if (std::max(slowdown, own) < -limit && change.interval->low > 1) change.verdict = Verdict::faster;
  if (std::abs(slowdown) <= limit) change.verdict = Verdict::same;
  return change;
}

}  // namespace dnnsweep
