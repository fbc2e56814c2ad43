#include "suite/results/column_table.hpp"

#include <algorithm>
#include <array>

namespace dnnsweep {
namespace {

// docs/results.md describes each. Columns may be added, but none is ever renamed or given another meaning.
constexpr auto columns = std::to_array<Column>({
    {"backend", &Row::backend},
    {"device", &Row::device},
    {"threads", &Row::threads},
    {"status", &Row::status},
    {"message", &Row::message},
    {"step_ms", &Row::step_ms},
    {"step_ms_min", &Row::step_ms_min},
    {"step_ms_max", &Row::step_ms_max},
    {"spread", &Row::spread},
    {"examples_per_s", &Row::examples_per_s},
    {"gflops_per_s", &Row::gflops_per_s},
    {"round_ms", &Row::round_ms},
    {"round_ms_min", &Row::round_ms_min},
    {"steps_per_sample", &Row::steps_per_sample},
    {"params", &Row::params},
    {"step_flops", &Row::step_flops},
    {"step_bytes", &Row::step_bytes},
    {"intensity", &Row::intensity},
    {"memory_bytes", &Row::memory_bytes},
    {"peak_gflops_per_s", &Row::peak_gflops_per_s},
    {"bandwidth_gb_per_s", &Row::bandwidth_gb_per_s},
    {"utilisation", &Row::utilisation},
    {"bound", &Row::bound},
    {"clock_mhz", &Row::clock_mhz},
    {"memory_clock_mhz", &Row::memory_clock_mhz},
    {"throttling", &Row::throttling},
    {"joules_per_step", &Row::joules_per_step},
    {"loss", &Row::loss},
    {"grad_norm", &Row::grad_norm},
    {"loss_after", &Row::loss_after},
    {"source", &Row::source},
    {"run_id", &Row::run_id},
    {"sweep", &Row::sweep},
    {"shard", &Row::shard},
    {"sweep_cases", &Row::sweep_cases},
    {"tags", &Row::tags},
    {"time", &Row::time},
    {"host", &Row::host},
    {"isa", &Row::isa},
    {"numa_nodes", &Row::numa_nodes},
    {"suite_version", &Row::suite_version},
    {"library", &Row::library},
    {"driver", &Row::driver},
    {"environment", &Row::environment},
    {"kernels", &Row::kernels},
    {"rounds", &Row::rounds},
    {"repeats", &Row::repeats},
    {"warmup_ms", &Row::warmup_ms},
    {"sample_time_ms", &Row::sample_time_ms},
    {"timeout_s", &Row::timeout_s},
    {"checksum", &Row::checksum},
    {"device_id", &Row::device_id},
    {"quantised_layers", &Row::quantised_layers},
    {"hosts", &Row::hosts},
    {"collectives", &Row::collectives},
    {"compute_ms", &Row::compute_ms},
    {"exposed_comm_ms", &Row::exposed_comm_ms},
    {"allreduce_ms", &Row::allreduce_ms},
    {"bus_gb_per_s", &Row::bus_gb_per_s},
    {"feed_bytes", &Row::feed_bytes},
    {"feed_ms", &Row::feed_ms},
    {"exposed_feed_ms", &Row::exposed_feed_ms},
    {"tokens_per_s", &Row::tokens_per_s},
    {"p50_ms", &Row::p50_ms},
    {"p90_ms", &Row::p90_ms},
    {"p99_ms", &Row::p99_ms},
    {"latency_steps", &Row::latency_steps},
    {"latency_s", &Row::latency_s},
    {"watts", &Row::watts},
    {"examples_per_joule", &Row::examples_per_joule},
    {"price_per_hour", &Row::price_per_hour},
    {"examples_per_dollar", &Row::examples_per_dollar},
    {"batch_search", &Row::batch_search},
    {"graph_file", &Row::graph_file},
    {"cpu_name", &Row::cpu_name},
    {"cpu_family", &Row::cpu_family},
    {"cpu_model", &Row::cpu_model},
    {"host_memory_bytes", &Row::host_memory_bytes},
    {"os_kernel", &Row::os_kernel},
});

}  // namespace

std::span<const Column> row_columns() { return columns; }

std::span<const Column> later_columns() {
  return {std::ranges::find(columns, "hosts", &Column::name), columns.end()};
}

}  // namespace dnnsweep
