#include "suite/measure/samples.hpp"

#include <benchmark/benchmark.h>

#include <array>
#include <cstring>
#include <exception>

namespace dnnsweep {
namespace {

/// Google Benchmark's report would lose the sensors and the runs of a search, so runs are kept as they
/// happen.
struct SilentReporter : benchmark::BenchmarkReporter {
  bool ReportContext(const Context& /*context*/) override { return true; }
  void ReportRuns(const std::vector<Run>& /*runs*/) override {}
};

/// Google Benchmark reads BENCHMARK_* and V when it is loaded, and complains of values that it does not
/// understand. This changes the first letter of those names, and a second call changes it back.
void toggle_library_variables(int /*argc*/, char** /*argv*/, char** environment) {
  constexpr char bit = 0x40;
  for (char** entry = environment; *entry; ++entry) {
    for (const std::string_view start : {"BENCHMARK_", "V="}) {
      const bool first_matches = (**entry | bit) == start[0];
      if (first_matches && std::strncmp(*entry + 1, &start[1], start.size() - 1) == 0) **entry ^= bit;
    }
  }
}

// Shared libraries are initialised between these two calls.
[[gnu::used, gnu::section(".preinit_array")]] auto* hide_library_variables = toggle_library_variables;
[[gnu::used, gnu::section(".init_array")]] auto* restore_library_variables = toggle_library_variables;

/// A statically linked library does see the variables, and they must not change the method.
bool override_environment() {
  static std::array<std::string, 13> flags{"dnnsweep",
                                           "--benchmark_dry_run=false",
                                           "--benchmark_list_tests=false",
                                           "--benchmark_min_time=1s",
                                           "--benchmark_min_warmup_time=0",
                                           "--benchmark_format=console",
                                           "--benchmark_out=",
                                           "--benchmark_out_format=json",
                                           "--benchmark_color=false",
                                           "--benchmark_time_unit=ns",
                                           "--benchmark_enable_random_interleaving=false",
                                           "--benchmark_perf_counters=",
                                           "--v=0"};
  std::array<char*, flags.size() + 1> arguments{};
  for (std::size_t i = 0; i < flags.size(); ++i) arguments[i] = flags[i].data();
  int count = flags.size();
  benchmark::Initialize(&count, arguments.data());
  return true;
}

/// The worker's time, unless the suite's clock shows far more than a round trip could add.
Seconds time_for_search(const Timing& run) {
  return run.round_trip.time > 2 * run.time + std::chrono::milliseconds(20) ? run.round_trip.time : run.time;
}

/// Each repetition, and each try of a search, is one request. The worker reads the clock.
template <class Configure>
std::vector<Timing> drive(Worker& worker, Configure configure) {
  [[maybe_unused]] static const bool once = override_environment();
  std::vector<Timing> timings;
  std::exception_ptr failure;
  const auto repetition = [&](benchmark::State& state) {
    try {
      while (!failure && state.KeepRunningBatch(state.max_iterations)) {
        timings.push_back(run_unsuspended(worker, state.max_iterations));
        state.SetIterationTime(time_for_search(timings.back()).count());
      }
    } catch (...) {
      failure = std::current_exception();
    }
    if (failure) state.SkipWithError("the worker failed");
  };
  configure(*benchmark::RegisterBenchmark("step", repetition)->UseManualTime());
  SilentReporter reporter;
  benchmark::RunSpecifiedBenchmarks(&reporter, "all");
  benchmark::ClearRegisteredBenchmarks();
  if (failure) std::rethrow_exception(failure);
  return timings;
}

}  // namespace

Seconds fastest_step(std::span<const Timing> runs) {
  return std::ranges::min(runs, {}, &Timing::time).step_time();
}

Timing run_once(Worker& worker, std::int64_t steps, Portion portion) {
  Sample sample = worker.run(steps, portion);
  return {steps, Seconds(sample.seconds), std::move(sample.sensors), worker.last_round_trip()};
}

Timing run_unsuspended(Worker& worker, std::int64_t steps, Portion portion) {
  constexpr int max_tries = 4;
  Timing run = run_once(worker, steps, portion);
  for (int tries = 1; run.round_trip.suspended && tries < max_tries; ++tries)
    run = run_once(worker, steps, portion);
  return run;
}

std::vector<Timing> search_steps(Worker& worker, Seconds long_enough) {
  const double seconds = std::max(long_enough.count(), 1e-9);  // 0 would select the library's default
  return drive(worker, [&](auto& runs) { runs.MinTime(seconds)->Repetitions(1); });
}

std::vector<Timing> take_samples(Worker& worker, std::int64_t steps, int repeats) {
  return drive(worker, [&](auto& runs) { runs.Iterations(steps)->Repetitions(repeats); });
}

}  // namespace dnnsweep
