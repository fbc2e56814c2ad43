#include "suite/results/row.hpp"

#include <fmt/format.h>

#include <map>
#include <set>

#include "models/labels.hpp"

namespace dnnsweep {
namespace {

bool on_one_card(const Row& row) {
  return !row.threads && !row.device_id.empty() && !row.spec.settings().data_parallel();
}

}  // namespace

void derive(Row& row) {
  row.id = row.spec.id();
  if (row.step_flops && row.step_bytes > 0) {
    row.intensity = static_cast<double>(*row.step_flops) / static_cast<double>(*row.step_bytes);
  }
  if (row.step_ms > 0) {
    row.examples_per_s = static_cast<double>(row.spec[Key::batch]) / *row.step_ms * 1e3;
    if (row.step_flops) row.gflops_per_s = static_cast<double>(*row.step_flops) / *row.step_ms / 1e6;
  }
  if (row.step_ms && row.compute_ms) row.exposed_comm_ms = *row.step_ms - *row.compute_ms;
  if (row.params && row.allreduce_ms > 0) {
    const auto ranks = static_cast<double>(row.spec.settings().rank_count());
    row.bus_gb_per_s =
        4 * static_cast<double>(*row.params) / *row.allreduce_ms / 1e6 * 2 * (ranks - 1) / ranks;
  }
  if (row.peak_gflops_per_s > 0) {
    if (row.gflops_per_s) row.utilisation = *row.gflops_per_s / *row.peak_gflops_per_s;
    if (row.intensity && row.bandwidth_gb_per_s > 0) {
      row.bound = *row.intensity * *row.bandwidth_gb_per_s < *row.peak_gflops_per_s ? "memory" : "compute";
    }
  }
  add_missing_rates(row);
}

std::int64_t tokens_per_step(const Case& spec) {
  return spec[Key::batch] * (spec.settings().mode == Mode::decode ? 1 : spec[Key::length]);
}

void add_missing_rates(Row& row) {
  if (!(row.step_ms > 0)) return;
  const auto add = [](OptionalReal& field, double value) { field = field.value_or(value); };
  const auto batch = static_cast<double>(row.spec[Key::batch]);
  const double steps_per_s = 1e3 / *row.step_ms;
  add(row.examples_per_s, batch * steps_per_s);
  if (const std::int64_t tokens = tokens_per_step(row.spec); tokens > 0)
    add(row.tokens_per_s, static_cast<double>(tokens) * steps_per_s);
  if (row.price_per_hour > 0) add(row.examples_per_dollar, 3600 * *row.examples_per_s / *row.price_per_hour);
  if (!(row.joules_per_step > 0)) return;
  add(row.watts, *row.joules_per_step * steps_per_s);
  add(row.examples_per_joule, batch / *row.joules_per_step);
}

std::string full_label_of(const Row& row) { return row.spec.name.empty() ? row.id : full_label_of(row.spec); }

std::string processor_of(const Row& row) {
  if (row.cpu_family.empty()) return {};
  return fmt::format("{}{}family {}, model {}", row.cpu_name, row.cpu_name.empty() ? "" : ", ",
                     row.cpu_family, row.cpu_model);
}

std::string machine_of(const Row& row) {
  if (!on_one_card(row)) return row.host;
  return row.host.empty() ? row.device_id.str() : row.host + " " + row.device_id;
}

void mark_cards(std::span<Row> rows) {
  using Place = std::pair<std::string_view, std::string_view>;            // a backend and a host
  std::map<std::pair<Place, std::string>, std::string_view> first_cards;  // by the case's id too
  std::set<Place> with_several;
  for (const Row& row : rows) {
    if (!on_one_card(row)) continue;
    const Place place{row.backend, row.host};
    if (first_cards.try_emplace({place, row.request_id()}, row.device_id).first->second != row.device_id)
      with_several.insert(place);
  }
  for (Row& row : rows)
    row.one_of_several_cards = on_one_card(row) && with_several.contains({row.backend, row.host});
}

}  // namespace dnnsweep
