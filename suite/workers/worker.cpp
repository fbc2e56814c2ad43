#include "suite/workers/worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/worker/channel.hpp"
#include "suite/workers/custom_library.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/process.hpp"
#include "suite/workers/rank_replies.hpp"
#include "suite/workers/replies.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t quoted_bytes = 120;

Json request_for(const Graph& graph, const LoadOptions& options) {
  Json request = options;
  request["graph"] = graph;
  if (graph.source) request["source"] = *graph.source;
  return request;
}

void require_features(const Graph& graph, const Description& description) {
  const Features missing = features_missing(graph, description.features);
  if (missing.empty()) return;
  const bool needs_torch = graph.source && missing.front() == graph.source->model;
  throw CaseError(Status::unsupported,
                  fmt::format("the worker does not list {} among its features{}", fmt::join(missing, ", "),
                              needs_torch ? "; use torch or torch-compile" : ""));
}

}  // namespace

class Worker::Connection {
 public:
  Connection(const BackendProgram& program, const Placement& placement, Seconds timeout)
      : process_({program.path}, placement.cores, preload_variables(program.library)), timeout_(timeout) {}

  Connection(const BackendProgram& program, const Launch& launch, Seconds timeout)
      : rendezvous_(launch),
        process_(rendezvous_->command(program), rendezvous_->take_listener()),
        timeout_(timeout),
        ranks_(launch.ranks) {}

  ~Connection() {
    if (healthy_) process_.close_and_wait(Clock::now() + std::chrono::seconds(2));
  }

  /// Sends one request, and returns each rank's reply as parsed by `read`, which throws if one is invalid.
  template <class Read>
  auto ask(const char* name, Json request, Read read) {
    return ask_all(name, std::move(request), [&](std::span<const Json> replies) {
      std::vector<decltype(read(Json()))> results;
      for (const Json& reply : replies) results.push_back(read(reply));
      return results;
    });
  }

  template <class Read>
  auto ask_all(const char* name, Json request, Read read) {
    request["request"] = name;
    const std::string line = exchange(name, to_line(request));
    try {
      healthy_ = true;
      const Json reply = parse_reply(line);
      if (!rendezvous_) return read(std::span(&reply, 1));
      rendezvous_->remove_socket();
      const std::vector<Json> replies = split_replies(reply);
      if (std::ssize(replies) != ranks_) throw std::runtime_error("it lacks a reply for each rank");
      return read(replies);
    } catch (const CaseError&) {
      throw;
    } catch (const std::exception& error) {
      healthy_ = false;
      throw CaseError(Status::failed, fmt::format("the worker's reply to '{}' makes no sense ({}): {}", name,
                                                  cleaned(error.what()), cleaned(line, quoted_bytes)));
    }
  }

  /// Returns each rank's reply. The choices of rank 0 become the shared ones, so the other ranks must be told
  /// them.
  std::vector<Loaded> load(const Graph& graph, LoadOptions options) {
    options.known_choices.merge(std::exchange(unsent_choices, {}));
    std::vector<Loaded> ranks = ask("load", request_for(graph, options), read_loaded);
    for (const auto& [problem, winner] : ranks.front().new_choices) (*shared_choices)[problem] = winner;
    if (ranks.size() > 1) unsent_choices = ranks.front().new_choices;
    return ranks;
  }

  std::string stderr_tail() { return process_.stderr_tail(); }

  Description description;
  std::optional<RankPlaces> places;
  RoundTrip round_trip;
  Clock::time_point deadline = Clock::time_point::max();
  std::shared_ptr<Choices> shared_choices = std::make_shared<Choices>();
  Choices unsent_choices;

 private:
  std::string exchange(const char* name, std::string request) {
    if (!std::exchange(healthy_, false)) throw CaseError(Status::failed, "the worker has already failed");
    const auto start = Clock::now();
    timer_ = {timeout_, deadline};
    std::optional<std::string> line;
    try {
      if (!channel_ && (!rendezvous_ || process_.accept(timer_)))
        channel_.emplace(process_.socket(), [this](short event) { return process_.wait(event, timer_); });
      if (channel_ && channel_->send(std::move(request))) line = channel_->receive();
    } catch (const CaseError& error) {
      if (error.status != Status::timeout) throw;
      throw CaseError(Status::timeout, fmt::format("no answer to '{}' within the timeout of {:g} s{}", name,
                                                   timeout_.count(), process_.stderr_tail()));
    }
    round_trip = {Clock::now() - start, process_.was_continued() || timer_.suspended};
    if (line) return std::move(*line);
    const CaseError end = process_.diagnose_exit();
    throw CaseError(end.status, fmt::format("during '{}' {}", name, end.what()));
  }

  std::optional<Rendezvous> rendezvous_;
  Process process_;
  std::optional<Channel> channel_;
  Seconds timeout_;
  std::int64_t ranks_ = 1;
  RequestTimer timer_{};
  bool healthy_ = true;  // every request so far has had a valid reply
};

Worker::Worker(const BackendProgram& program, const Placement& placement, Seconds timeout)
    : connection_(std::make_unique<Connection>(program, placement, timeout)) {
  Description& described = connection_->description =
      connection_->ask("describe", placement, read_description).front();
  if (placement.ranks > 1)
    connection_->places = {.device_id =
                               described.cpu ? "cpu " + cpu_list(placement.cores) : described.device_id};
  if (const std::string why = library_mismatch(program.library, described); !why.empty()) {
    described.unavailable = why + connection_->stderr_tail();
  }
}

Worker::Worker(const BackendProgram& program, const Launch& launch, Seconds timeout)
    : connection_(std::make_unique<Connection>(program, launch, timeout)) {
  connection_->places = connection_->ask_all("describe", {}, [&](std::span<const Json> replies) {
    connection_->description = read_description(replies.front());
    return locate_ranks(replies);
  });
  if (!places()->shared.empty() && !launch.may_share_cores) {
    throw CaseError(
        Status::unsupported,
        fmt::format("two ranks would share {}; use fewer ranks or threads, or more hosts", places()->shared));
  }
}

Worker::~Worker() = default;

const std::optional<RankPlaces>& Worker::places() const { return connection_->places; }

const Description& Worker::description() const { return connection_->description; }

void Worker::set_deadline(Clock::time_point time) { connection_->deadline = time; }

RoundTrip Worker::last_round_trip() const { return connection_->round_trip; }

void Worker::share_choices(std::shared_ptr<Choices> choices) {
  connection_->unsent_choices = *choices;
  connection_->shared_choices = std::move(choices);
}

Loaded Worker::load(const Graph& graph, const LoadOptions& options) {
  require_features(graph, description());
  LoadOptions of_rank = options;
  if (places() && of_rank.host_memory_bytes) *of_rank.host_memory_bytes /= places()->most_on_a_host;
  std::vector<Loaded> ranks = connection_->load(graph, of_rank);
  if (!graph.settings.data_parallel()) return ranks.front();

  // The choices decide the layout of the gradients, which must be the same on all ranks.
  if (std::ranges::count(ranks, ranks.front().choices, &Loaded::choices) != std::ssize(ranks)) {
    of_rank.choices = ranks.front().choices;
    ranks = connection_->load(graph, of_rank);
  }
  std::ranges::move(connection_->ask("join", {}, read_loaded), std::back_inserter(ranks));
  Loaded loaded = combined(ranks);
  loaded.collectives = ranks.back().collectives;
  return loaded;
}

Loaded Worker::count(const Graph& graph, const LoadOptions& options) {
  require_features(graph, description());
  return connection_->ask("count", request_for(graph, options), read_loaded).front();
}

void Worker::unload() {
  connection_->ask_all("unload", {}, [](std::span<const Json>) {});
}

Sample Worker::run(std::int64_t steps, Portion portion) {
  Json request{{"steps", steps}};
  if (portion != Portion::step) request["portion"] = portion;
  return combined(connection_->ask("run", request, read_sample));
}

std::vector<std::string> Worker::weights_digests() {
  std::vector<std::string> all;
  for (const auto& digests : connection_->ask("weights", {}, read_digests))
    all.insert(all.end(), digests.begin(), digests.end());
  return all;
}

Reading Worker::loss() { return combined(connection_->ask("loss", {}, read_loss)); }

Reading Worker::gradient_norm() {
  const std::vector<Reading> ranks = connection_->ask("gradient_norm", {}, read_gradient_norm);
  return {ranks.front().value, combined(ranks).checksum};  // every rank has the summed gradients
}

std::vector<float> Worker::read(TensorId tensor, Part part) {
  return connection_->ask("read", {{"tensor", tensor}, {"part", part}}, read_values).front();
}

std::vector<KernelTime> Worker::profile(std::int64_t steps) {
  return connection_->ask("profile", {{"steps", steps}}, read_kernel_times).front();
}

Ceilings Worker::ceilings(Precision precision) {
  return combined(connection_->ask("ceilings", {{"precision", precision}}, read_ceilings));
}

}  // namespace dnnsweep
