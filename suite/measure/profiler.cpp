#include "suite/measure/profiler.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/clock_check.hpp"
#include "suite/measure/operations.hpp"
#include "suite/measure/round.hpp"

namespace dnnsweep {
namespace {

/// A profile that spans a suspension is taken once more.
std::vector<KernelTime> profile_unsuspended(Worker& worker, std::int64_t steps) {
  std::vector<KernelTime> kernels = worker.profile(steps);
  if (worker.last_round_trip().suspended) kernels = worker.profile(steps);
  return kernels;
}

/// Adds the plain samples to `runs`.
Profile alternate(Worker& worker, const Graph& graph, const Method& method, std::vector<Timing>& runs) {
  worker.run(1);  // a framework may compile in the first step
  const Pace pace = warm_up_and_find_pace(worker, method);
  std::vector<Profile> samples(static_cast<std::size_t>(method.rounds) *
                               (pace.long_steps ? 1 : method.repeats));
  for (Profile& sample : samples) {
    runs.push_back(run_unsuspended(worker, pace.steps_per_sample));
    sample.operations = sum_by_operation(graph, profile_unsuspended(worker, pace.steps_per_sample));
    if (sample.operations.empty()) throw CaseError(Status::unsupported, "the backend's profile is empty");
  }
  Profile fastest = std::ranges::min(samples, {}, &Profile::kernels_ms);
  fastest.step_ms = 1000 * std::ranges::min(runs, {}, &Timing::time).step_time().count();
  return fastest;
}

}  // namespace

Profile Profiler::profile(const Case& spec) {
  const Graph graph = build_graph(spec);
  const LoadOptions options = claim_memory(platform_, count_work(graph).least_memory_bytes);
  Profile profile;
  workers_.with_worker([&](Worker& worker) {
    worker.load(graph, options);
    std::vector<Timing> runs;
    profile = alternate(worker, graph, method_, runs);
    if (const std::string note = check_clock(worker, runs); !note.empty()) {
      fmt::print(stderr, "warning: {} on {}: {}\n", short_id(spec), platform_.name(), note);
    }
  });
  profile.spec = spec;
  profile.backend = platform_.program.label;
  profile.device = one_line(platform_.description.device);
  profile.threads = platform_.threads();
  profile.library = platform_.description.library;
  return profile;
}

void Profiler::add_ceilings(Profile& profile) {
  const Precision precision = profile.spec.settings().precision;
  const bool is_new = !ceilings_.contains(precision);
  Ceilings& found = ceilings_[precision];
  try {
    if (is_new) workers_.with_worker([&](Worker& worker) { found = worker.ceilings(precision); });
  } catch (const CaseError& error) {
    fmt::print(stderr, "warning: the {} ceilings of {} are left empty: {}\n", name_of(precision),
               platform_.name(), one_line(error.what()));
  }
  if (found.flops_per_s > 0) profile.peak_gflops_per_s = found.flops_per_s / 1e9;
  if (found.bytes_per_s > 0) profile.bandwidth_gb_per_s = found.bytes_per_s / 1e9;
}

}  // namespace dnnsweep
