#include "suite/measure/clock_check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace dnnsweep {
namespace {

constexpr double factor = 1.5;

Seconds overhead_of(const Timing& run) { return run.round_trip.time - run.time; }

/// Whether the reported time explains the request's duration, apart from a known overhead.
bool is_confirmed(const Timing& run, Seconds overhead = {}) {
  return run.time * factor >= run.round_trip.time - overhead;
}

bool is_too_long(const Timing& run) { return run.time > run.round_trip.time * factor; }

CaseError wrong_time(const Timing& run, std::string_view comparison, std::string_view cause = {}) {
  return {
      Status::failed,
      fmt::format("the worker reports far {} time than passed on the suite's clock ({:.3g} s of {:.3g} s){}",
                  comparison, run.time.count(), run.round_trip.time.count(), cause)};
}

/// A slow connection or a busy machine also makes a request take longer than its steps, but that overhead
/// does not grow with the steps. So the steps are doubled, and the runs vote: a confirmed one for the worker,
/// and one that is not, although it lasts far longer than the overhead, against it.
void require_confirmed_when_longer(Worker& worker, const Timing& sample) {
  constexpr std::int64_t max_steps = 1'000'000'000'000;
  constexpr Seconds telling{0.1};  // the least that a run must add to the sample's round trip
  constexpr Seconds long_run{2};
  Timing run = sample;
  for (int votes = 0; votes < 2;) {
    if (votes <= (run.round_trip.time > long_run ? -2 : -4) || run.steps >= max_steps)
      throw wrong_time(run, "less", ": it may not wait for its device");
    const bool doubles = run.round_trip.time - sample.round_trip.time < long_run / 2;
    run = run_unsuspended(worker, doubles ? 2 * run.steps : run.steps);
    const bool tells = run.round_trip.time - sample.round_trip.time >= telling;
    if (is_confirmed(run, tells ? overhead_of(sample) : Seconds{})) {
      ++votes;
    } else {
      votes = tells ? votes - 1 : std::max(votes, 0);
    }
  }
}

}  // namespace

void check_clock(Worker& worker, std::span<Timing> samples) {
  if (worker.description().mock_clock) return;
  if (2 * std::ranges::count_if(samples, is_too_long) > std::ssize(samples))
    throw wrong_time(*std::ranges::find_if(samples, is_too_long), "more");
  const Timing best = std::ranges::min(samples, {}, overhead_of);

  // Comparisons use the fastest sample, so one wrong time would decide them.
  const auto stands_out = [&](const Timing& sample) {
    return sample.time * factor < best.time && !is_confirmed(sample, overhead_of(best));
  };
  constexpr int max_repeats = 4;
  for (Timing& sample : samples) {
    for (int repeats = 0; repeats < max_repeats && stands_out(sample); ++repeats)
      sample = run_unsuspended(worker, sample.steps);
  }
  if (!is_confirmed(best) || std::ranges::any_of(samples, stands_out))
    require_confirmed_when_longer(worker, best);
}

}  // namespace dnnsweep
