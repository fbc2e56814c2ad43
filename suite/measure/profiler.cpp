#include "suite/measure/profiler.hpp"

#include <algorithm>

#include "models/family.hpp"
#include "suite/measure/batch_search.hpp"
#include "suite/measure/clock_check.hpp"
#include "suite/measure/operations.hpp"
#include "suite/measure/platform_case.hpp"
#include "suite/measure/round.hpp"

namespace dnnsweep {
namespace {

/// A profile that spans a suspension is taken once more.
std::vector<KernelTime> profile_unsuspended(Worker& worker, std::int64_t steps) {
  std::vector<KernelTime> kernels = worker.profile(steps);
  if (worker.last_round_trip().suspended) kernels = worker.profile(steps);
  return kernels;
}

Profile alternate(Worker& worker, const Graph& graph, const Method& method) {
  const SamplePlan plan = warm_up(worker, method, take_fingerprint(worker, graph.settings).step_time).plan;
  std::vector<Profile> samples(static_cast<std::size_t>(method.rounds) * plan.samples_per_round(method));
  std::vector<Timing> runs;
  for (Profile& sample : samples) {
    runs.push_back(run_unsuspended(worker, plan.steps_per_sample));
    sample.operations = sum_by_operation(graph, profile_unsuspended(worker, plan.steps_per_sample));
    if (sample.operations.empty()) throw CaseError(Status::unsupported, "the backend's profile is empty");
  }
  check_clock(worker, runs);
  Profile fastest = std::ranges::min(samples, {}, &Profile::kernels_ms);
  fastest.step_ms = 1000 * fastest_step(runs).count();
  return fastest;
}

}  // namespace

Profile Profiler::profile(const Case& spec) {
  if (spec.requests_max_batch()) return profile(spec.with(Key::batch, search_batch(spec, workers_).batch));
  const Platform& platform = workers_.platform();
  const Graph graph = as_stored_on(platform, build_graph(spec));
  const LoadOptions options = claim_memory(platform, count_work(graph).least_memory_bytes);
  Profile profile;
  workers_.with_worker(
      [&](Worker& worker) {
        worker.load(graph, options);
        profile = alternate(worker, graph, method_);
      },
      graph.settings.rank_count());
  profile.spec = spec;
  profile.backend = platform.program.label;
  profile.device = platform.description.device;
  profile.threads = platform.threads(graph.settings.rank_count());
  profile.library = platform.description.library;
  return profile;
}

void Profiler::add_ceilings(Profile& profile) {
  const Settings& settings = profile.spec.settings();
  const Work work = count_work(build_graph(profile.spec), workers_.platform());
  if (ceilings_.needs_measuring(settings,
                                rates_of_step(work, Seconds(profile.step_ms / 1000), workers_.platform())))
    ceilings_.measure(workers_, settings, warn_);
  record_ceilings(profile, ceilings_.get(settings));
}

}  // namespace dnnsweep
