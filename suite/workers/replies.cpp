#include "suite/workers/replies.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "suite/io/add_once.hpp"
#include "suite/io/words.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

// No real device comes near these limits, and within them every figure that a row derives is finite.
constexpr double min_seconds = 1e-12;
constexpr double max_seconds = 1e9;
constexpr double max_memory_bytes = 1e15;
constexpr double max_reorder_bytes = 1e12;
constexpr double max_mhz = 1e6;
constexpr double max_joules = 1e12;
constexpr double max_rate = 1e21;
constexpr double max_magnitude = 1e100;

constexpr int max_depth = 32;
constexpr std::size_t max_notes = 100;
constexpr std::size_t max_variables = 200;
constexpr std::size_t max_kernel_times = 1'000'000;
constexpr std::size_t max_variable_bytes = 4000;

void require(bool holds, const char* otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

void require_within(std::string_view name, std::optional<double> value, double min, double max) {
  if (!value || (*value >= min && *value <= max)) return;
  throw std::runtime_error(fmt::format("{} must be from {:g} to {:g}, not {:g}", name, min, max, *value));
}

std::string message_of(const Json& reply) {
  const Json message = reply.value("message", Json());
  std::string text = cleaned(message.is_string() ? message.get<std::string>() : to_line(message));
  return message.is_null() || text.empty() ? "the worker gave no reason" : text;
}

/// A null is a number that is not finite.
double fingerprint_number(std::string_view name, const Json& json, double min = -max_magnitude) {
  const double number = number_or_nan(json);
  if (!std::isnan(number)) require_within(name, number, min, max_magnitude);
  return number;
}

Reading read_reading(const Json& reply, const char* name, double min) {
  Reading reading{fingerprint_number(name, reply.at(name), min)};
  const Json checksum = reply.value("checksum", Json());
  if (checksum.is_null()) return reading;
  require(checksum.is_array() && checksum.size() == checksum_size, "checksum must be a list of 16 numbers");
  for (const Json& number : checksum) reading.checksum.push_back(fingerprint_number("checksum", number));
  return reading;
}

}  // namespace

Json parse_reply(std::string_view line) {
  require(json_depth(line) <= max_depth, "it is nested too deeply");
  Json reply = Json::parse(one_line(line), nullptr, false);
  require_ok(reply);
  return reply;
}

void require_ok(const Json& reply) {
  require(reply.is_object() && reply.contains("status"), "not a JSON object with a status");
  const auto status = reply.at("status").get<Status>();
  if (status == Status::ok) return;
  require(status == Status::unsupported || status == Status::out_of_memory || status == Status::failed,
          "a worker's status is ok, unsupported, out_of_memory or failed");
  throw CaseError(status, message_of(reply));
}

Description read_description(const Json& reply) {
  if (const Json version = reply.value("protocol", Json()); version != protocol_version) {
    throw CaseError(Status::failed, fmt::format("the worker speaks protocol {}, and this dnnsweep speaks {}",
                                                cleaned(to_line(version)), protocol_version));
  }
  auto described = reply.get<Description>();
  for (std::string* text : {&described.unavailable, &described.device, &described.device_id, &described.isa,
                            &described.library, &described.driver, &described.ranks_unavailable}) {
    *text = cleaned(*text);
  }
  require_within("memory_bytes", described.memory_bytes, 0, max_memory_bytes);
  require(!is_quantised(described.unquantised), "unquantised must be a float precision");
  require(described.environment.size() <= max_variables, "environment has too many variables");
  for (const auto& [name, value] : std::exchange(described.environment, {})) {
    described.environment[cleaned(name)] = cleaned(value, max_variable_bytes);
  }
  for (auto& [name, precision] : described.precisions) precision.note = cleaned(precision.note);
  return described;
}

Loaded read_loaded(const Json& reply) {
  auto loaded = reply.get<Loaded>();
  require_within("memory_bytes", loaded.memory_bytes, 0, max_memory_bytes);
  require_within("params", loaded.params, 0, max_rate);
  require_within("step_flops", loaded.step_flops, 0, max_rate);
  for (const std::string& note : std::exchange(loaded.notes, {})) {
    if (loaded.notes.size() < max_notes) add_once(loaded.notes, cleaned(note));
  }
  loaded.collectives = cleaned(loaded.collectives);
  return loaded;
}

Sample read_sample(const Json& reply) {
  auto sample = reply.get<Sample>();
  require_within("seconds", sample.seconds, min_seconds, max_seconds);
  require_within("clock_mhz", sample.sensors.clock_mhz, 0, max_mhz);
  require_within("memory_clock_mhz", sample.sensors.memory_clock_mhz, 0, max_mhz);
  require_within("joules", sample.sensors.joules, 0, max_joules);
  sample.sensors.throttling = cleaned(sample.sensors.throttling);
  return sample;
}

Reading read_loss(const Json& reply) { return read_reading(reply, "loss", -max_magnitude); }

Reading read_gradient_norm(const Json& reply) { return read_reading(reply, "gradient_norm", 0); }

std::vector<std::string> read_digests(const Json& reply) { return reply.at("digests"); }

std::vector<float> read_values(const Json& reply) {
  std::vector<float> values;
  for (const Json& value : reply.at("values")) values.push_back(static_cast<float>(number_or_nan(value)));
  return values;
}

std::vector<KernelTime> read_kernel_times(const Json& reply) {
  require(reply.at("kernels").size() <= max_kernel_times, "there are too many kernels");
  auto kernels = reply.at("kernels").get<std::vector<KernelTime>>();
  for (KernelTime& kernel : kernels) {
    if (kernel.seconds != 0) require_within("a kernel's seconds", kernel.seconds, min_seconds, max_seconds);
    require_within("a kernel's bytes", kernel.bytes, 0, max_reorder_bytes);
    kernel.kernel = cleaned(kernel.kernel);
    for (std::string& command : kernel.benchdnn) command = cleaned(command);
  }
  return kernels;
}

Ceilings read_ceilings(const Json& reply) {
  const auto best = reply.get<Ceilings>();
  require_within("flops_per_s", best.flops_per_s, 1, max_rate);
  require_within("bytes_per_s", best.bytes_per_s, 1, max_rate);
  return best;
}

}  // namespace dnnsweep
