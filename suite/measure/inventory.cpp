#include "suite/measure/inventory.hpp"

#include <fmt/format.h>

#include "backends/worker/json.hpp"
#include "models/family.hpp"
#include "suite/measure/ceilings.hpp"
#include "suite/sweep/presets.hpp"
#include "suite/workers/cgroup.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/powercap.hpp"

namespace dnnsweep {
namespace {

constexpr Seconds probe_timeout{120};  // a framework's first import can be slow

std::string_view what_building_needs(std::string_view backend) {
  if (backend == "onednn") return "; building it needs an x86-64 processor and oneDNN";
  return backend == "cudnn" ? "; building it needs a CUDA toolkit with cuDNN 9" : "";
}

Json null_if_empty(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json machine_json() {
  const Machine& machine = this_machine();
  const Powercap& powercap = host_powercap();
  return {{"host", machine.host},
          {"cpu_name", machine.cpu_name},
          {"cpu_family", machine.cpu_family},
          {"cpu_model", machine.cpu_model},
          {"cores", machine.cores.size()},
          {"logical_cpus", machine.cores.size() + machine.siblings.size()},
          {"default_threads", machine.default_threads},
          {"numa_nodes", machine.numa_nodes},
          {"host_memory_bytes", machine.memory_bytes},
          {"available_memory_bytes", memory_left_bytes()},
          {"os_kernel", machine.os_kernel},
          {"energy_zones",
           powercap.why_unavailable().empty() ? powercap.zone_names() : std::vector<std::string>()},
          {"energy_unavailable", null_if_empty(powercap.why_unavailable())}};
}

Json backend_json(const Platform& platform, bool with_ceilings, const Warn& warn) {
  const std::string why = platform.why_unavailable();
  Json json{
      {"backend", platform.program.label}, {"available", why.empty()}, {"unavailable", null_if_empty(why)}};
  if (!why.empty()) return json;
  const Json described = platform.description;
  for (const char* name :
       {"device", "isa", "library", "driver", "memory_bytes", "environment", "precisions", "features"})
    json[name] = described.at(name);
  json["device_id"] = platform.device_id();
  json["threads"] = platform.threads();
  if (!with_ceilings) return json;
  Json& all = json["ceilings"] = Json::object();
  for (const auto& [precision, ceilings] : measure_all_ceilings(platform, warn)) {
    all[name_of(precision)] = {{"peak_gflops_per_s", ceilings.flops_per_s / 1e9},
                               {"bandwidth_gb_per_s", ceilings.bytes_per_s / 1e9}};
  }
  return json;
}

}  // namespace

std::vector<std::string> known_backends() {
  std::vector<std::string> all(native_backends.begin(), native_backends.end());
  all.insert(all.end(), {"torch", "torch-compile", "jax"});
  for (const std::string& name : installed_backends()) {
    if (std::ranges::count(all, name) == 0) all.push_back(name);
  }
  return all;
}

Platform probe_backend(const std::string& name, const std::string& device, bool must_exist) {
  if (must_exist || std::ranges::count(installed_backends(), name) != 0)
    return probe(find_backend(name), place({}, {}, device), probe_timeout);
  return {{name, {}},
          {},
          {.unavailable =
               fmt::format("dnnsweep-backend-{} is not installed{}", name, what_building_needs(name))}};
}

std::map<Precision, Ceilings> measure_all_ceilings(const Platform& platform, const Warn& warn) {
  std::map<Precision, Ceilings> all;
  const Description& description = platform.description;
  WorkerPool workers(platform, Method().timeout);
  CeilingsCache cache;
  for (const std::string_view name : names(Precision{})) {
    const auto stated = description.precisions.find(std::string(name));
    if (description.simulated || std::ranges::count(description.features, name) == 0 ||
        (stated != description.precisions.end() && stated->second.support == Support::unsupported))
      continue;
    const Settings settings{.mode = Mode::infer, .precision = from_name<Precision>(name).value()};
    cache.measure(workers, settings, warn);
    if (const auto ceilings = cache.get(settings)) all[settings.precision] = *ceilings;
  }
  return all;
}

std::string format_inventory_json(std::span<const Platform> backends, bool with_ceilings, const Warn& warn) {
  Json json{{"suite_version", DNNSWEEP_VERSION}, {"machine", machine_json()}, {"models", model_names()}};
  for (const Platform& platform : backends)
    json["backends"].push_back(backend_json(platform, with_ceilings, warn));
  for (const Preset& preset : presets()) json["presets"].push_back(preset.name);
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace dnnsweep
