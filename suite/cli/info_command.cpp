#include "suite/cli/info_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "models/family.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/presets.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {
namespace {

constexpr std::array framework_backends{"torch", "torch-compile", "jax"};
constexpr Seconds patience{120};  // a framework's first import can be slow

/// At once, as the next backend may take seconds to answer.
void print_entry(std::string_view name, std::string_view text) {
  fmt::print("  {:<17} {}\n", name, one_line(text));
  std::fflush(stdout);
}

void print_machine() {
  const Machine& machine = this_machine();
  fmt::print("Machine\n");
  print_entry("host", machine.host);
  print_entry(
      "cores",
      fmt::format("{} ({}) allowed, {}; {} by default", counted(machine.cores.size(), "core"),
                  counted(machine.cores.size() + machine.siblings.size(), "logical CPU"),
                  counted(machine.numa_nodes, "NUMA node"), counted(machine.default_threads, "thread")));
  if (const auto bytes = available_host_memory_bytes())
    print_entry("memory", format_bytes(*bytes) + " available");
}

bool print_backend(const BackendProgram& program, const std::string& device) {
  const Platform platform = probe(program, place({}, {}, device), patience);
  if (!platform.obstacle().empty()) {
    print_entry(program.label, "cannot run: " + platform.obstacle());
    return false;
  }
  const Description& said = platform.description;
  std::vector<std::string> facts{said.device,
                                 said.isa,
                                 said.memory_bytes ? format_bytes(*said.memory_bytes) : "",
                                 said.library,
                                 said.driver.empty() ? "" : "driver " + said.driver,
                                 said.simulated ? "simulated" : ""};
  for (const auto& [name, value] : said.environment) facts.push_back(name + "=" + value);
  std::erase(facts, "");
  print_entry(program.label, fmt::to_string(fmt::join(facts, "; ")));
  for (const std::string& warning : platform.warnings) fmt::print(stderr, "warning: {}\n", warning);
  return true;
}

void print_all_backends(const std::string& device) {
  const std::vector<std::string> installed = installed_backends();
  std::vector<std::string> all(native_backends.begin(), native_backends.end());
  all.insert(all.end(), framework_backends.begin(), framework_backends.end());
  for (const std::string& name : installed) {
    if (std::ranges::count(all, name) == 0) all.push_back(name);
  }
  for (const std::string& name : all) {
    if (std::ranges::count(installed, name) != 0) {
      print_backend(find_backend(name), device);
    } else {
      print_entry(name,
                  fmt::format("cannot run: dnnsweep-backend-{} is not installed{}", name,
                              name == "cudnn" ? "; building it needs a CUDA toolkit with cuDNN 9" : ""));
    }
  }
}

void print_model(const Family& family) {
  print_entry(family.name, family.summary);
  for (const auto& [key, meaning, fallback] : family.hyperparameters) {
    std::string text = fmt::format("  {:<10} {}", name_of(key), meaning);
    if (!choices(key).empty()) text += fmt::format(": {}", fmt::join(choices(key), ", "));
    if (fallback != 0) text += fmt::format(" (default {})", fallback);
    print_entry("", text);
  }
}

}  // namespace

bool print_info(const PlatformRequest& request) {
  if (!request.backends.empty()) {
    bool all_run = true;
    for (const std::string& name : request.backends)
      all_run &= print_backend(find_backend(name), request.device);
    return all_run;
  }
  print_machine();
  fmt::print("\nBackends\n");
  print_all_backends(request.device);
  fmt::print("\nPresets\n");
  for (const Preset& preset : presets()) print_entry(preset.name, preset.description());
  fmt::print("\nModels\n");
  for (const Family& family : families()) print_model(family);
  return true;
}

}  // namespace dnnsweep
