// Starting the PyTorch and JAX workers in tests.
#pragma once

#include <fmt/format.h>

#include <functional>

#include "models/family.hpp"
#include "suite/measure/round.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {

inline const std::string small_fc = "fc/layers=2/nodes=16/input=8/output=4/batch=4";

inline std::filesystem::path launcher(const std::string& backend) {
  return build_dir() / "bin" / ("dnnsweep-backend-" + backend);
}

inline Worker start(const std::string& backend, const Placement& placement = {.threads = 2}) {
  return {{backend, launcher(backend)}, placement, Seconds(1800)};
}

/// Starts the worker after some shell commands, which run in the scratch folder.
inline Worker start_after(const Scratch& scratch, const std::string& commands, const std::string& backend,
                          const Placement& placement = {.threads = 2}) {
  const auto wrapper =
      scratch.write("wrapper", fmt::format("#!/bin/sh\ncd {}\n{}\nexec {}\n", shell_word(scratch.path()),
                                           commands, shell_word(launcher(backend))));
  std::filesystem::permissions(wrapper, std::filesystem::perms::owner_all);
  return {{backend, wrapper}, placement, Seconds(300)};
}

inline Graph graph_of(const std::string& id) { return build_graph(Case::from_id(id)); }

inline bool is_absent(const std::string& backend) {
  return Scratch().run(shell_word(launcher(backend)) + " --python -c ''").status != 0;
}

/// Why a call failed, as "status: message".
inline std::string refusal(const std::function<void()>& call) {
  try {
    call();
  } catch (const CaseError& error) {
    return fmt::format("{}: {}", name_of(error.status), error.what());
  }
  return "no refusal";
}

}  // namespace dnnsweep::testing
