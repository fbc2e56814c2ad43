// What can run on this machine: the facts of `info`.
#pragma once

#include "suite/io/warn.hpp"
#include "suite/workers/platform.hpp"

namespace dnnsweep {

/// The names of the project's own backends, installed or not, followed by any others that are installed.
std::vector<std::string> known_backends();

/// Of a backend by its name, which is unavailable if it is one of ours but not installed.
Platform probe_backend(const std::string& name, const std::string& device, bool must_exist);

/// For each precision that the platform runs, in the order of Precision. It takes seconds for each.
std::map<Precision, Ceilings> measure_all_ceilings(const Platform& platform, const Warn& warn);

/// The machine, these backends, the presets and the models.
std::string format_inventory_json(std::span<const Platform> backends, bool with_ceilings, const Warn& warn);

}  // namespace dnnsweep
