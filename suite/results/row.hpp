// One result: a case on a backend with a thread count. column_table.cpp maps it to the columns of a file.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/worker/protocol.hpp"
#include "models/case.hpp"

namespace dnnsweep {

inline constexpr int results_format = 1;
/// In a row's message, the worker's stderr tail follows these words.
inline constexpr std::string_view before_stderr_tail = "; it printed: ";

/// Empty text, an empty list and an absent number all mean that it does not apply or was not measured.
struct Row {
  std::string id;  // the `case` column
  Case spec;
  std::string batch_search;  // `max` if the batch was searched for
  std::string graph_file;

  std::string backend;
  std::string device;
  std::optional<std::int64_t> threads;

  Status status = Status::ok;
  std::string message;

  std::optional<double> step_ms;  // the median of all samples
  std::optional<double> step_ms_min;
  std::optional<double> step_ms_max;
  std::optional<double> spread;  // (the slowest round's median - the fastest round's) / step_ms
  std::optional<double> examples_per_s;
  std::optional<double> tokens_per_s;
  std::optional<double> gflops_per_s;
  std::vector<double> round_ms;      // each round's median sample
  std::vector<double> round_ms_min;  // each round's fastest sample
  std::optional<std::int64_t> steps_per_sample;

  std::optional<double> p50_ms;
  std::optional<double> p90_ms;
  std::optional<double> p99_ms;
  std::optional<std::int64_t> latency_steps;

  std::optional<std::int64_t> params;
  std::optional<std::int64_t> step_flops;
  std::optional<std::int64_t> step_bytes;
  std::optional<double> intensity;
  std::optional<std::int64_t> memory_bytes;
  std::optional<std::int64_t> quantised_layers;

  std::optional<double> peak_gflops_per_s;
  std::optional<double> bandwidth_gb_per_s;
  std::optional<double> utilisation;  // gflops_per_s / peak_gflops_per_s
  std::string bound;                  // compute or memory

  std::optional<double> clock_mhz;
  std::optional<double> memory_clock_mhz;
  std::string throttling;
  std::optional<double> joules_per_step;
  std::optional<double> watts;
  std::optional<double> examples_per_joule;
  std::optional<double> price_per_hour;
  std::optional<double> examples_per_dollar;

  std::optional<std::int64_t> hosts;
  std::string collectives;  // the library that reduces the gradients
  std::optional<double> compute_ms;
  std::optional<double> exposed_comm_ms;
  std::optional<double> allreduce_ms;
  std::optional<double> bus_gb_per_s;

  std::optional<std::int64_t> feed_bytes;
  std::optional<double> feed_ms;
  std::optional<double> exposed_feed_ms;

  std::optional<double> loss;
  std::optional<double> grad_norm;
  std::optional<double> loss_after;
  Checksum checksum;

  std::string source = "measured";  // or imported
  std::string run_id;
  std::string sweep;                        // the config's name
  std::string shard;                        // I/N
  std::optional<std::int64_t> sweep_cases;  // in all the shards together
  std::string tags;                         // KEY=VALUE;KEY=VALUE
  std::string time;                         // ISO 8601, UTC
  std::string host;
  std::string device_id;  // a GPU's UUID, or the CPUs used
  std::string isa;
  std::optional<std::int64_t> numa_nodes;
  std::string cpu_name;  // of the host, whatever the device
  std::string cpu_family;
  std::string cpu_model;
  std::optional<std::int64_t> host_memory_bytes;
  std::string os_kernel;
  std::string suite_version;
  std::string library;
  std::string driver;
  std::string environment;  // NAME=VALUE;NAME=VALUE
  std::string kernels;      // a hash of the kernel names

  std::optional<std::int64_t> rounds;
  std::optional<std::int64_t> repeats;
  std::optional<double> warmup_ms;
  std::optional<double> sample_time_ms;
  std::optional<double> timeout_s;
  std::optional<double> latency_s;

  /// The cells, by column name, that a user or a later release added to the file.
  std::vector<std::pair<std::string, std::string>> extras = {};
  /// Not a column. See mark_cards().
  bool one_of_several_cards = false;

  bool has_searched_batch() const { return batch_search == max_batch; }
  /// The case as the config had it, by which resuming and merging know the row.
  Case request() const { return has_searched_batch() ? spec.with(Key::batch, max_batch) : spec; }
  std::string request_id() const { return has_searched_batch() ? request().id() : id; }

  bool operator==(const Row&) const = default;
};

/// Fills in the fields derived from the case, step_ms, the work and the ceilings, as far as those are known:
/// id, examples_per_s, gflops_per_s, intensity, utilisation, bound, exposed_comm_ms and bus_gb_per_s, and
/// those of add_missing_rates().
void derive(Row& row);

/// Fills in those of examples_per_s, tokens_per_s, watts, examples_per_joule and examples_per_dollar that are
/// empty, as they are in older files, and follow from the row's other fields.
void add_missing_rates(Row& row);

/// "AMD EPYC, family 25, model 1"; empty if the row does not record its family.
std::string processor_of(const Row& row);

/// The one rule for what a machine is: the host, with the card if the row is of one GPU.
std::string machine_of(const Row& row);

/// Where one backend has a case on several cards of one host, as with --each-device, each of that host's
/// cards counts as a platform.
void mark_cards(std::span<Row> rows);

}  // namespace dnnsweep
