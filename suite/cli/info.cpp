// The `info` command: what can run on this machine.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "models/family.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/io/table.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/inventory.hpp"
#include "suite/sweep/presets.hpp"
#include "suite/workers/cgroup.hpp"
#include "suite/workers/machine.hpp"
#include "suite/workers/powercap.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep info                               everything
  dnnsweep info --backend cudnn --device 1    one backend; the exit status says whether it can run
  dnnsweep info --json --ceilings             for scripts, with the measured peak and bandwidth)";

struct InfoRequest {
  PlatformRequest platforms;
  bool json = false;
  bool ceilings = false;
};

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
  print_entry("host", fmt::format("{}; {}", machine.host, machine.os_kernel));
  print_entry("processor", fmt::format("{}, family {}, model {}", machine.cpu_name, machine.cpu_family,
                                       machine.cpu_model));
  print_entry(
      "cores",
      fmt::format("{} ({}) allowed, {}; {} by default", counted(machine.cores.size(), "core"),
                  counted(machine.cores.size() + machine.siblings.size(), "logical CPU"),
                  counted(machine.numa_nodes, "NUMA node"), counted(machine.default_threads, "thread")));
  if (const auto bytes = memory_left_bytes())
    print_entry("memory",
                fmt::format("{} available of {}", format_bytes(*bytes), format_bytes(machine.memory_bytes)));
  const Powercap& powercap = host_powercap();
  print_entry("energy", powercap.why_unavailable().empty()
                            ? fmt::format("from the counters of {}", fmt::join(powercap.zone_names(), ", "))
                            : "not measured on the CPU: " + powercap.why_unavailable());
}

void print_backend(const Platform& platform, bool with_ceilings) {
  const BackendProgram& program = platform.program;
  if (!platform.why_unavailable().empty())
    return print_entry(program.label, "cannot run: " + platform.why_unavailable());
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
  if (!with_ceilings) return;
  for (const auto& [precision, ceilings] : measure_all_ceilings(platform, warn)) {
    print_entry("", fmt::format("  {}: {} GFLOP/s, {} GB/s", name_of(precision),
                                format_number(ceilings.flops_per_s / 1e9),
                                format_number(ceilings.bytes_per_s / 1e9)));
  }
}

void print_model(const Family& family) {
  print_entry(family.name, family.summary);
  for (const Hyperparameter& each : family.hyperparameters)
    print_entry("", fmt::format("  {:<14} {}", name_of(each.key), each.description()), 37);
}

/// A worker that does not describe its precisions may still refuse one that it lists as a feature.
std::string support_of(const Description& description, const std::string& precision) {
  if (std::ranges::count(description.features, precision) == 0) return "no";
  const auto stated = description.precisions.find(precision);
  if (stated == description.precisions.end()) return "?";
  if (stated->second.support == Support::emulated) return "emulated";
  return stated->second.support == Support::native ? "yes" : "no";
}

/// The backend's reasons and limits, each once.
std::string precision_notes(const Description& description) {
  std::vector<std::string_view> notes;
  for (const std::string_view name : names(Precision{})) {
    const auto stated = description.precisions.find(std::string(name));
    if (stated == description.precisions.end() || stated->second.note.empty()) continue;
    if (std::ranges::count(notes, stated->second.note) == 0) notes.emplace_back(stated->second.note);
  }
  return fmt::to_string(fmt::join(notes, "; "));
}

/// Also warns if none of the backends uses the requested device.
void print_precisions(const PlatformRequest& request, std::vector<Platform> platforms) {
  std::erase_if(platforms, [](const Platform& each) { return !each.why_unavailable().empty(); });
  if (platforms.empty()) return;
  Config config;
  request.apply_to(config);
  warn_of_unused_placement({.platforms = request}, config, platforms);
  print_title("\nPrecisions");
  const CellColour colour_of = [](std::string_view cell) {
    return cell == "yes" ? Colour::green : Colour::yellow;
  };
  Table table{{{"backend"}}};
  for (const std::string_view name : names(Precision{}))
    table.columns.emplace_back(std::string(name), colour_of);
  table.columns.emplace_back("notes", ColumnRole::footnote);
  for (const Platform& platform : platforms) {
    Cells& row = table.rows.emplace_back(Cells{platform.program.label});
    for (const std::string_view name : names(Precision{}))
      row.push_back(support_of(platform.description, std::string(name)));
    row.push_back(precision_notes(platform.description));
  }
  fmt::print("{}", table.text(screen_of(stdout)));
}

/// If backends are named, prints only those, and gives whether all of them can run.
bool print_info(const InfoRequest& request) {
  const std::vector<std::string>& named = request.platforms.backends;
  const bool everything = named.empty() && !request.json;
  if (everything) {
    print_machine();
    print_title("\nBackends");
  }
  std::vector<Platform> backends;
  for (const std::string& name : named.empty() ? known_backends() : named) {
    backends.push_back(probe_backend(name, request.platforms.device, !named.empty()));
    if (!request.json) print_backend(backends.back(), request.ceilings);
  }
  if (request.json) {
    fmt::print("{}", format_inventory_json(backends, request.ceilings, warn));
  } else {
    print_precisions(request.platforms, backends);
  }
  if (everything) {
    print_title("\nPresets");
    for (const Preset& preset : presets()) print_entry(preset.name, preset.description());
    print_title("\nModels");
    for (const Family& family : families()) print_model(family);
  }
  return named.empty() ||
         std::ranges::all_of(backends, [](const Platform& each) { return each.why_unavailable().empty(); });
}

}  // namespace

void add_info(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<InfoRequest>();
  CLI::App& command = add_command(
      app, "info", "Show the machine, the backends, their precisions, the presets and the models", examples);
  add_backend_options(command, request->platforms);
  command.add_flag("--json", request->json, "Print it as JSON");
  command.add_flag("--ceilings", request->ceilings,
                   "Also measure the peak FLOP/s and the bandwidth, which takes seconds for each precision");
  command.callback([request, &exit] { exit = print_info(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
