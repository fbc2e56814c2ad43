// The options that several commands share.
#pragma once

#include <CLI/CLI.hpp>

#include "suite/cli/request.hpp"
#include "suite/sweep/axis.hpp"

namespace dnnsweep {

/// An option with one value each time it is given, so that it never swallows the config's name. An empty
/// value, which is what an unset shell variable leaves, is refused.
template <class Target>
CLI::Option* add_value(CLI::App& command, const char* flags, const char* value_name, Target& target,
                       const char* help) {
  const auto not_empty = [](const std::string& value) -> std::string {
    return value.empty() ? "the value is empty" : "";
  };
  return command.add_option(flags, target, help)
      ->type_name(value_name)
      ->allow_extra_args(false)
      ->check(not_empty);
}

inline void add_backend_options(CLI::App& command, PlatformRequest& request) {
  add_value(command, "--backend", "NAME", request.backends,
            "A backend's name, or LABEL=PATH for any worker program or a build of oneDNN or cuDNN; may be "
            "repeated");
  add_value(command, "--device", "INDEX", request.device,
            "The GPU to use: its index, or a framework's name for it");
}

inline void add_platform_options(CLI::App& command, PlatformRequest& request) {
  add_backend_options(command, request);
  add_value(command, "--threads", "N", request.threads,
            "Threads of a CPU backend, or a list such as 1,2,4 (default: the physical cores)")
      ->delimiter(',');
}

/// An id may hold any rate above 0, as stored results do, but a case that is to be run may not.
inline std::string check_rate_of_case(const std::string& id) {
  const Settings settings = parse_case(id).settings();
  return settings.training() ? why_unusable_rate(settings.learning_rate) : "";
}

inline void add_sweep_options(CLI::App& command, SweepRequest& request) {
  add_value(command, "config", "FILE|PRESET", request.config, "The sweep (default: the preset `default`)");
  add_value(command, "--set", "KEY=VALUE", request.overrides,
            "Overrides a key of the config; may be repeated");
  add_value(command, "--case", "ID", request.case_ids, "This case in place of the config's; may be repeated")
      ->check(check_rate_of_case);
  add_value(command, "--shard", "I/N", request.shard, "Only part I of N equal parts; I counts from 0");
  add_platform_options(command, request.platforms);
}

}  // namespace dnnsweep
