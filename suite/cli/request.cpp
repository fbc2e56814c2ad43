#include "suite/cli/request.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/cli/progress.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/words.hpp"
#include "suite/measure/selection.hpp"

namespace dnnsweep {
namespace {

std::vector<Case> parse_cases(const std::vector<std::string>& ids) {
  std::vector<Case> cases;
  for (const std::string& id : ids) {
    if (const Case spec = parse_case(id); std::ranges::count(cases, spec) == 0) cases.push_back(spec);
  }
  return cases;
}

}  // namespace

void PlatformRequest::apply_to(Config& config) const {
  if (!backends.empty()) config.backends = backends;
  if (!threads.empty()) config.threads = threads;
  if (!device.empty()) config.device = device;
}

Case parse_case(const std::string& id) {
  try {
    const Case spec = Case::from_id(trimmed(id));
    count_work(build_graph(spec));
    return spec;
  } catch (const ModelError& error) {
    throw InputError(fmt::format("--case {}: {}", id, error.what()));
  }
}

Config resolve(const SweepRequest& request) {
  const std::string source = request.config.empty() ? "default" : request.config;
  Config config = load_config(source, request.overrides);
  request.platforms.apply_to(config);
  if (!request.case_ids.empty()) {
    if (!request.overrides.empty() && config.cases != load_config(source).cases) {
      throw InputError("--set cannot change a case that --case names; change the id instead");
    }
    config.cases = parse_cases(request.case_ids);
    config.notes.clear();
    if (request.config.empty()) config.name = "case";
  }
  if (!request.shard.empty()) config.cases = take_shard(config.cases, Shard::parse(request.shard));
  for (const std::string& note : config.notes) ProgressDisplay().say("note: " + note);
  return config;
}

}  // namespace dnnsweep
