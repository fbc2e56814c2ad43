#include "suite/workers/worker.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/worker/channel.hpp"
#include "suite/workers/custom_library.hpp"
#include "suite/workers/process.hpp"
#include "suite/workers/replies.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t quoted_bytes = 120;

}  // namespace

class Worker::Connection {
 public:
  Connection(const BackendProgram& program, const Placement& placement, Seconds timeout)
      : process_(program.path, placement.cores, preload_variables(program.library)),
        channel_(process_.socket(), [this](short event) { return process_.wait(event, timer_); }),
        timeout_(timeout) {}

  ~Connection() {
    if (healthy_) process_.close_and_wait(Clock::now() + std::chrono::seconds(2));
  }

  /// Sends one request, and returns the reply as parsed by `read`, which throws if the reply is invalid.
  template <class Read>
  auto ask(const char* name, Json request, Read read) {
    request["request"] = name;
    const std::string line = exchange(name, to_line(request));
    try {
      healthy_ = true;
      return read(parse_reply(line));
    } catch (const CaseError&) {
      throw;
    } catch (const std::exception& error) {
      healthy_ = false;
      throw CaseError(Status::failed, fmt::format("the worker's reply to '{}' makes no sense ({}): {}", name,
                                                  cleaned(error.what()), cleaned(line, quoted_bytes)));
    }
  }

  std::string stderr_tail() { return process_.stderr_tail(); }

  Description description;
  RoundTrip round_trip;
  Clock::time_point deadline = Clock::time_point::max();

 private:
  std::string exchange(const char* name, std::string request) {
    if (!std::exchange(healthy_, false)) throw CaseError(Status::failed, "the worker has already failed");
    const auto start = Clock::now();
    timer_ = {timeout_, deadline};
    std::optional<std::string> line;
    try {
      if (channel_.send(std::move(request))) line = channel_.receive();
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

  Process process_;
  Channel channel_;
  Seconds timeout_;
  RequestTimer timer_{};
  bool healthy_ = true;  // every request so far has had a valid reply
};

Worker::Worker(const BackendProgram& program, const Placement& placement, Seconds timeout)
    : connection_(std::make_unique<Connection>(program, placement, timeout)) {
  Description& described = connection_->description =
      connection_->ask("describe", placement, read_description);
  if (const std::string why = library_mismatch(program.library, described); !why.empty()) {
    described.unavailable = why + connection_->stderr_tail();
  }
}

Worker::~Worker() = default;

const Description& Worker::description() const { return connection_->description; }

void Worker::set_deadline(Clock::time_point time) { connection_->deadline = time; }

RoundTrip Worker::last_round_trip() const { return connection_->round_trip; }

Loaded Worker::load(const Graph& graph, const LoadOptions& options) {
  Features missing = features_needed(graph);
  std::erase_if(missing, [&](const std::string& word) {
    return std::ranges::count(description().features, word) != 0;
  });
  if (!missing.empty()) {
    throw CaseError(Status::unsupported,
                    fmt::format("the worker does not list {} among its features", fmt::join(missing, ", ")));
  }
  Json request = options;
  request["graph"] = graph;
  return connection_->ask("load", std::move(request), read_loaded);
}

void Worker::unload() {
  connection_->ask("unload", {}, [](const Json&) {});
}

Sample Worker::run(std::int64_t steps) { return connection_->ask("run", {{"steps", steps}}, read_sample); }

Reading Worker::loss() { return connection_->ask("loss", {}, read_loss); }

Reading Worker::gradient_norm() { return connection_->ask("gradient_norm", {}, read_gradient_norm); }

std::vector<float> Worker::read(TensorId tensor, Part part) {
  return connection_->ask("read", {{"tensor", tensor}, {"part", part}}, read_values);
}

std::vector<KernelTime> Worker::profile(std::int64_t steps) {
  return connection_->ask("profile", {{"steps", steps}}, read_kernel_times);
}

Ceilings Worker::ceilings(Precision precision) {
  return connection_->ask("ceilings", {{"precision", precision}}, read_ceilings);
}

}  // namespace dnnsweep
