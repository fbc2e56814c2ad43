// Starting the PyTorch and JAX workers in tests.
#pragma once

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "backends/worker/json.hpp"
#include "models/family.hpp"
#include "suite/measure/round.hpp"
#include "tests/support/command.hpp"

namespace dnnsweep::testing {

inline const std::string small_fc = "fc/layers=2/nodes=16/input=8/output=4/batch=4";
inline const std::string small_llama =
    "llama/layers=2/embedding=16/length=6/vocab=9/heads=6/kv_heads=2/head_size=8/feed_forward=12/batch=3";
inline const std::string small_mixture =
    "llama/layers=1/embedding=16/length=5/vocab=9/heads=2/feed_forward=8/experts=4/active_experts=2/batch=4";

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

/// Runs a script of this folder on the graphs of these cases, which it knows by their keys.
inline void expect_to_pass(const std::string& backend, const std::string& script,
                           const std::map<std::string, std::string>& ids, const std::string& tests = "") {
  Json graphs;
  for (const auto& [name, id] : ids) graphs[name] = graph_of(id);
  const Scratch scratch;
  scratch.write("graphs.json", to_line(graphs));
  const Outcome run =
      scratch.run(fmt::format("dnnsweep-backend-{} --python -B {} graphs.json {}", backend,
                              shell_word(source_dir() / "tests/backends/python" / script), tests));
  EXPECT_EQ(run.status, 0) << run.err;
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
