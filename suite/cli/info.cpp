// The `info` command: what can run on this machine.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "models/family.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/precision_table.hpp"
#include "suite/io/words.hpp"
#include "suite/sweep/presets.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep info                               everything
  dnnsweep info --backend cudnn --device 1    one backend; the exit status says whether it can run)";

constexpr Seconds probe_timeout{120};  // a framework's first import can be slow

/// Flushes, because the next backend may take seconds to answer.
void print_entry(std::string_view name, std::string_view text, std::size_t indent = 20) {
  const Screen screen = screen_of(stdout);
  const std::string lines = wrap(fmt::format("  {:<17} {}\n", name, one_line(text)), screen, indent);
  fmt::print("{}", highlight(lines, "cannot run", Colour::yellow, screen));
  std::fflush(stdout);
}

void print_title(std::string_view title) {
  fmt::print("{}\n", paint(title, Colour::bold, screen_of(stdout)));
}

void print_machine() {
  const Machine& machine = this_machine();
  print_title("Machine");
  print_entry("host", machine.host);
  print_entry(
      "cores",
      fmt::format("{} ({}) allowed, {}; {} by default", counted(machine.cores.size(), "core"),
                  counted(machine.cores.size() + machine.siblings.size(), "logical CPU"),
                  counted(machine.numa_nodes, "NUMA node"), counted(machine.default_threads, "thread")));
  if (const auto bytes = available_host_memory_bytes())
    print_entry("memory", format_bytes(*bytes) + " available");
}

Platform print_backend(const BackendProgram& program, const std::string& device) {
  Platform platform = probe(program, place({}, {}, device), probe_timeout);
  if (!platform.obstacle().empty()) {
    print_entry(program.label, "cannot run: " + platform.obstacle());
    return platform;
  }
  const Description& description = platform.description;
  std::vector<std::string> facts{description.device,
                                 description.isa,
                                 description.memory_bytes ? format_bytes(*description.memory_bytes) : "",
                                 description.library,
                                 description.driver.empty() ? "" : "driver " + description.driver,
                                 description.simulated ? "simulated" : ""};
  for (const auto& [name, value] : description.environment) facts.push_back(name + "=" + value);
  std::erase(facts, "");
  print_entry(program.label, fmt::to_string(fmt::join(facts, "; ")));
  for (const std::string& warning : platform.warnings) warn(warning);
  return platform;
}

std::string_view what_building_needs(std::string_view backend) {
  if (backend == "onednn") return "; building it needs an x86-64 processor and oneDNN";
  return backend == "cudnn" ? "; building it needs a CUDA toolkit with cuDNN 9" : "";
}

/// Gives those that are installed.
std::vector<Platform> print_all_backends(const std::string& device) {
  const std::vector<std::string> installed = installed_backends();
  std::vector<Platform> platforms;
  for (const std::string& name : known_backends()) {
    if (std::ranges::count(installed, name) != 0) {
      platforms.push_back(print_backend(find_backend(name), device));
    } else {
      print_entry(name, fmt::format("cannot run: dnnsweep-backend-{} is not installed{}", name,
                                    what_building_needs(name)));
    }
  }
  return platforms;
}

void print_model(const Family& family) {
  print_entry(family.name, family.summary);
  for (const Hyperparameter& each : family.hyperparameters)
    print_entry("", fmt::format("  {:<12} {}", name_of(each.key), each.description()), 35);
}

/// Also warns if none of the backends uses the requested device.
void print_precisions(const PlatformRequest& request, std::vector<Platform> platforms) {
  std::erase_if(platforms, [](const Platform& each) { return !each.obstacle().empty(); });
  if (platforms.empty()) return;
  Config config;
  request.apply_to(config);
  warn_of_unused_placement({.platforms = request}, config, platforms);
  print_title("\nPrecisions");
  fmt::print("{}", format_precision_table(platforms, screen_of(stdout)));
}

/// If backends are named, prints only those, and gives whether all of them can run.
bool print_info(const PlatformRequest& request) {
  if (!request.backends.empty()) {
    std::vector<Platform> named;
    named.reserve(request.backends.size());
    for (const std::string& name : request.backends)
      named.push_back(print_backend(find_backend(name), request.device));
    print_precisions(request, named);
    return std::ranges::all_of(named, [](const Platform& each) { return each.obstacle().empty(); });
  }
  print_machine();
  print_title("\nBackends");
  print_precisions(request, print_all_backends(request.device));
  print_title("\nPresets");
  for (const Preset& preset : presets()) print_entry(preset.name, preset.description());
  print_title("\nModels");
  for (const Family& family : families()) print_model(family);
  return true;
}

}  // namespace

void add_info(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<PlatformRequest>();
  CLI::App& command = add_command(
      app, "info", "Show the machine, the backends, their precisions, the presets and the models", examples);
  add_backend_options(command, *request);
  command.callback([request, &exit] { exit = print_info(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
