#include "suite/measure/worker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/worker/channel.hpp"
#include "backends/worker/json.hpp"
#include "suite/measure/process.hpp"

namespace dnnsweep {
namespace {

using Clock = std::chrono::steady_clock;

constexpr Seconds longest_timeout = std::chrono::days(365);
constexpr std::size_t quoted_bytes = 120;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

bool is_positive(double value) { return std::isfinite(value) && value > 0; }

/// A null field is a number that is not finite; an absent one is a fault.
auto reading_named(const char* name) {
  return [name](const Json& reply) {
    Reading reading{number_or_nan(reply.at(name))};
    for (const Json& number : reply.value("checksum", Json()))
      reading.checksum.push_back(number_or_nan(number));
    return reading;
  };
}

Description read_description(const Json& reply) {
  if (const Json version = reply.value("protocol", Json()); version != protocol_version) {
    throw CaseError(Status::failed, fmt::format("the worker speaks protocol {}, and this dnnsweep speaks {}",
                                                to_line(version), protocol_version));
  }
  return reply.get<Description>();
}

}  // namespace

class Worker::Connection {
 public:
  Connection(const BackendProgram& program, const Placement& placement, Seconds timeout)
      : process_(program.path, placement.cores),
        channel_(process_.socket()),
        timeout_(std::min(timeout, longest_timeout)) {}

  ~Connection() {
    if (in_step_) process_.dismiss(Clock::now() + std::chrono::seconds(2));
  }

  /// Sends one request, and gives what `read` makes of the reply. `read` throws if that is not sound.
  template <class Read>
  auto ask(const char* name, Json request, Read read) {
    request["request"] = name;
    const std::string line = exchange(name, to_line(request));
    try {
      const Json reply = Json::parse(line, nullptr, false);
      require(reply.is_object() && reply.contains("status"), "not a JSON object with a status");
      const auto status = reply.at("status").get<Status>();
      in_step_ = true;
      if (status != Status::ok) throw CaseError(status, reply.value("message", "the worker gave no reason"));
      return read(reply);
    } catch (const CaseError&) {
      throw;
    } catch (const std::exception& error) {
      in_step_ = false;
      throw CaseError(Status::failed, fmt::format("the worker's reply to '{}' makes no sense ({}): {}", name,
                                                  error.what(), line.substr(0, quoted_bytes)));
    }
  }

  Description description;
  Clock::time_point latest = Clock::time_point::max();

 private:
  std::string exchange(const char* name, std::string request) {
    if (!std::exchange(in_step_, false)) throw CaseError(Status::failed, "the worker has already failed");
    const auto deadline = std::min(latest, Clock::now() + std::chrono::ceil<Clock::duration>(timeout_));
    std::optional<std::string> line;
    try {
      if (channel_.send(std::move(request), deadline) && process_.await_reply(deadline)) {
        // A reply may have come in time while this program was suspended.
        line = channel_.receive(std::max(deadline, Clock::now() + std::chrono::milliseconds(50)));
      }
    } catch (const CaseError& error) {
      if (error.status != Status::timeout) throw;
      throw CaseError(Status::timeout, fmt::format("no answer to '{}' within the timeout of {:g} s{}", name,
                                                   timeout_.count(), process_.last_words()));
    }
    if (line) return std::move(*line);
    const CaseError end = process_.post_mortem();
    throw CaseError(end.status, fmt::format("during '{}' {}", name, end.what()));
  }

  Process process_;
  Channel channel_;
  Seconds timeout_;
  bool in_step_ = true;  // every request so far has had a sound reply
};

Worker::Worker(const BackendProgram& program, const Placement& placement, Seconds timeout)
    : connection_(std::make_unique<Connection>(program, placement, timeout)) {
  connection_->description = connection_->ask("describe", placement, read_description);
}

Worker::~Worker() = default;

const Description& Worker::description() const { return connection_->description; }

void Worker::give_up_at(Clock::time_point time) { connection_->latest = time; }

Loaded Worker::load(const Graph& graph, const LoadOptions& options) {
  Json request = options;
  request["graph"] = graph;
  return connection_->ask("load", std::move(request), [](const Json& reply) { return reply.get<Loaded>(); });
}

void Worker::unload() {
  connection_->ask("unload", {}, [](const Json&) {});
}

Sample Worker::run(std::int64_t steps) {
  return connection_->ask("run", {{"steps", steps}}, [](const Json& reply) {
    auto sample = reply.get<Sample>();
    require(is_positive(sample.seconds), "seconds must be above 0");
    return sample;
  });
}

Reading Worker::loss() { return connection_->ask("loss", {}, reading_named("loss")); }

Reading Worker::gradient_norm() {
  return connection_->ask("gradient_norm", {}, reading_named("gradient_norm"));
}

std::vector<float> Worker::read(TensorId tensor, Part part) {
  return connection_->ask("read", {{"tensor", tensor}, {"part", part}}, [](const Json& reply) {
    std::vector<float> values;
    for (const Json& value : reply.at("values")) values.push_back(static_cast<float>(number_or_nan(value)));
    return values;
  });
}

std::vector<KernelTime> Worker::profile(std::int64_t steps) {
  return connection_->ask("profile", {{"steps", steps}}, [](const Json& reply) {
    return reply.at("kernels").get<std::vector<KernelTime>>();
  });
}

Ceilings Worker::ceilings(Precision precision) {
  return connection_->ask("ceilings", {{"precision", precision}}, [](const Json& reply) {
    const auto best = reply.get<Ceilings>();
    require(is_positive(best.flops_per_s) && is_positive(best.bytes_per_s), "rates must be above 0");
    return best;
  });
}

}  // namespace dnnsweep
