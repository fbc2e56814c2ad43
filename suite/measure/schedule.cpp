#include "suite/measure/schedule.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "models/family.hpp"
#include "suite/io/input_error.hpp"
#include "suite/measure/estimate.hpp"
#include "suite/measure/record.hpp"

namespace dnnsweep {
namespace {

using Clock = std::chrono::steady_clock;

struct KnownCeilings {
  std::optional<Ceilings> best;
  int tries = 0;
};

/// A platform, and what the run knows of it.
struct Station {
  const Platform* platform;
  WorkerPool workers;
  Seconds start_up{};  // of a worker that serves several cases, and so is no part of any one's time
  std::map<Precision, KnownCeilings> ceilings = {};
};

/// A case on one platform: a row in the making.
struct Job {
  Station* station;
  std::vector<Round> rounds = {};
  bool finished = false;
};

struct Task {
  const Case* spec;
  Work work;
  std::vector<Job> jobs = {};  // those that are unfinished
  Seconds round_time{};        // estimated at first, then as in the last round, without jobs that gave up
  int rounds_done = 0;
};

class Schedule {
 public:
  Schedule(std::span<const Platform> platforms, const MeasureOptions& options,
           const std::function<void(Row)>& on_row)
      : options_(options),
        method_(options.method),
        on_row_(on_row),
        run_(describe_run(options.labels, method_)) {
    if (options.budget) {
      // Estimates decide what is started. This stops what they got wrong.
      const Seconds limit = *options.budget + std::max(*options.budget / 10, Seconds(5));
      cutoff_ = start_ + std::chrono::ceil<Clock::duration>(std::min<Seconds>(limit, std::chrono::years(10)));
    }
    for (const Platform& platform : platforms) {
      stations_.push_back({&platform, WorkerPool(platform, method_.timeout, cutoff_)});
    }
  }

  void run(std::span<const Case> cases) {
    queue(cases);
    while (next_ < tasks_.size() && !cut_off()) {
      open_window();
      // A long case, which can only have come last, must not hold back the rows of the others.
      const bool overfull = committed() > share() * (method_.rounds - 1) * 1.5;
      if (overfull) take_later_rounds(std::span(window_).first(window_.size() - 1));
      take_later_rounds(window_);
      retire_workers();
      window_.clear();
    }
  }

 private:
  void queue(std::span<const Case> cases) {
    std::map<const Station*, std::optional<std::int64_t>> rooms;
    for (const Station& station : stations_) rooms[&station] = station.platform->memory_bytes();
    for (const Case& spec : cases) {
      Task task{&spec, count_work(build_graph(spec))};
      for (Station& station : stations_) {
        if (options_.wanted && !options_.wanted(spec, *station.platform)) continue;
        task.jobs.push_back({&station});
        if (const auto room = rooms[&station]; room && task.work.least_memory_bytes > *room) continue;
        task.round_time += estimate_round(spec, task.work, method_, typical_rates(*station.platform));
      }
      progress_.rows += task.jobs.size();
      queued_ += task.round_time;
      if (!task.jobs.empty()) tasks_.push_back(std::move(task));
    }
  }

  /// Takes the first round of as many cases as fill their share of a window. A short tail is taken in as
  /// well, for on its own its rounds would follow each other too closely.
  void open_window() {
    Seconds filled{};
    do {
      Task& task = tasks_[next_++];
      const Seconds estimate = task.round_time;
      queued_ -= estimate;
      if (!fits_budget(estimate)) continue;
      window_.push_back(&task);
      const Seconds spent = advance(task);
      estimated_ += estimate;
      observed_ += std::min(spent, estimate * 20);  // a hang says nothing of the other cases
      filled += task.round_time;
      if (task.jobs.empty()) window_.pop_back();
    } while (next_ < tasks_.size() && (filled < share() || filled + corrected(queued_) < share() * 1.33));
  }

  void take_later_rounds(std::span<Task* const> tasks) {
    for (int round = 1; round < method_.rounds; ++round) {
      retire_workers();
      for (Task* task : tasks) advance(*task);
    }
  }

  /// The platforms take turns at going first. Gives the time that they took.
  Seconds advance(Task& task) {
    if (task.jobs.empty() || cut_off()) return {};
    const Graph graph = build_graph(*task.spec);
    const std::size_t first = static_cast<std::size_t>(&task - tasks_.data()) + task.rounds_done;
    Seconds spent{};
    task.round_time = {};
    for (std::size_t i = 0; i < task.jobs.size() && !cut_off(); ++i) {
      Job& job = task.jobs[(first + i) % task.jobs.size()];
      const Seconds time = advance(task, job, graph);
      spent += time;
      if (!job.finished || std::ssize(job.rounds) == method_.rounds) task.round_time += time;
    }
    std::erase_if(task.jobs, [](const Job& job) { return job.finished; });
    ++task.rounds_done;
    return spent;
  }

  /// Gives the time that the round took.
  Seconds advance(const Task& task, Job& job, const Graph& graph) {
    const Platform& platform = *job.station->platform;
    report(fmt::format("round {} of {}, {}, {}", task.rounds_done + 1, method_.rounds, platform.name(),
                       short_id(*task.spec)));
    auto begin = Clock::now();
    std::optional<CaseError> error;
    try {
      LoadOptions load = claim_memory(platform, task.work.least_memory_bytes);
      std::optional<Pace> pace;
      if (!job.rounds.empty()) {
        load.choices = job.rounds.front().loaded.choices;
        pace = job.rounds.back().pace;
      }
      job.station->workers.with_worker([&](Worker& worker) {
        if (worker.description().reusable) {
          const auto asked = std::exchange(begin, Clock::now());
          job.station->start_up = std::max<Seconds>(job.station->start_up, begin - asked);
        }
        job.rounds.push_back(measure_round(worker, graph, load, method_, pace));
      });
    } catch (const CaseError& caught) {
      error = caught;
    }
    const Seconds spent = Clock::now() - begin;
    if (error && cut_off()) return spent;  // no fault of the case: it is left for a resumed run
    const bool sampled = !error && !job.rounds.back().samples.empty();
    if (sampled) measure_ceilings(task, job);
    if (!sampled || std::ssize(job.rounds) == method_.rounds) finish(task, job, error);
    return spent;
  }

  /// After the first round that needs them, so that they do not delay the start. A step that beats the peak
  /// suggests that it was measured at a bad moment, and earns it one more try.
  void measure_ceilings(const Task& task, const Job& job) {
    Station& station = *job.station;
    const Precision precision = task.spec->settings().precision;
    KnownCeilings& known = station.ceilings[precision];
    const Seconds step_time = std::ranges::min(job.rounds.back().samples, {}, &Timing::time).step_time();
    const bool beaten = known.best && task.work.step_flops / step_time.count() > known.best->flops_per_s;
    if (!options_.ceilings || known.tries >= (beaten ? 2 : 1)) return;
    ++known.tries;
    const std::string subject =
        fmt::format("{} ceilings of {}", name_of(precision), station.platform->name());
    report(subject);
    try {
      station.workers.with_worker([&](Worker& worker) {
        const Ceilings now = worker.ceilings(precision);
        const Ceilings before = known.best.value_or(now);
        known.best = {std::max(now.flops_per_s, before.flops_per_s),
                      std::max(now.bytes_per_s, before.bytes_per_s)};
      });
    } catch (const CaseError& error) {
      if (!known.best && error.status != Status::unsupported && options_.on_warning) {
        options_.on_warning(fmt::format("the {} are left empty: {}", subject, error.what()));
      }
    }
  }

  void finish(const Task& task, Job& job, const std::optional<CaseError>& error) {
    Row row = describe_case(run_, *task.spec, task.work, *job.station->platform);
    if (error) {
      row.status = error->status;
      row.message = error->what();
    } else {
      record_rounds(row, job.rounds, job.station->ceilings[task.spec->settings().precision].best);
    }
    job.finished = true;
    ++progress_.rows_done;
    on_row_(std::move(row));
  }

  void retire_workers() {
    for (Station& station : stations_) station.workers.retire();
  }

  /// Of a window, for one round.
  Seconds share() const { return options_.window / method_.rounds; }
  Seconds elapsed() const { return Clock::now() - start_; }
  bool cut_off() const { return Clock::now() >= cutoff_; }
  Seconds corrected(Seconds estimate) const { return estimate * (observed_ / estimated_); }

  /// The rounds that the open window still needs.
  Seconds committed() const {
    Seconds total{};
    for (const Task* task : window_) {
      if (!task->jobs.empty()) total += task->round_time * (method_.rounds - task->rounds_done);
    }
    return total;
  }

  /// Of the new workers that each later round of the open window begins with.
  Seconds restarts() const {
    Seconds total{};
    for (const Station& station : stations_) total += station.start_up;
    return total * (method_.rounds - 1);
  }

  bool fits_budget(Seconds round_estimate) const {
    const Seconds needed = committed() + restarts() + corrected(round_estimate) * method_.rounds;
    return !options_.budget || elapsed() + needed <= *options_.budget;
  }

  void report(std::string activity) {
    if (!options_.on_progress) return;
    progress_.elapsed = elapsed();
    progress_.left = committed() + corrected(queued_) * method_.rounds;
    if (options_.budget) progress_.left = std::min(progress_.left, *options_.budget - progress_.elapsed);
    progress_.left = std::max(progress_.left, Seconds{});
    progress_.activity = std::move(activity);
    options_.on_progress(progress_);
  }

  const MeasureOptions& options_;
  const Method& method_;
  const std::function<void(Row)>& on_row_;
  Row run_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point cutoff_ = Clock::time_point::max();

  std::vector<Station> stations_;
  std::vector<Task> tasks_;
  std::size_t next_ = 0;  // the first task that has not been started
  std::vector<Task*> window_;

  Progress progress_;
  Seconds queued_{};  // the estimate for one round of all tasks from next_
  // Of all first rounds so far. Their start keeps one odd case from swaying the correction.
  Seconds estimated_{2};
  Seconds observed_{2};
};

}  // namespace

void refuse_simulated(std::span<const Platform> platforms) {
  for (const Platform& platform : platforms) {
    if (!platform.description.simulated) continue;
    throw InputError(fmt::format("backend {} only simulates its device: it can be checked, but not timed",
                                 platform.program.label));
  }
}

void measure(std::span<const Case> cases, std::span<const Platform> platforms, const MeasureOptions& options,
             const std::function<void(Row)>& on_row) {
  refuse_simulated(platforms);
  Schedule(platforms, options, on_row).run(cases);
}

}  // namespace dnnsweep
