#include "suite/measure/platform_case.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "models/user_source.hpp"
#include "suite/workers/rank_workers.hpp"

namespace dnnsweep {

Graph as_stored_on(const Platform& platform, Graph graph) {
  graph.unquantised = platform.description.unquantised;
  return graph;
}

Work count_work(const Graph& graph, const Platform& platform) {
  // Only a quantised graph is worth the copy.
  return is_quantised(graph.settings.precision) ? count_work(as_stored_on(platform, graph))
                                                : count_work(graph);
}

Work reported_work(const Loaded& loaded) {
  return {.params = loaded.params.value_or(0), .step_flops = loaded.step_flops.value_or(0)};
}

std::optional<std::int64_t> known_count(const Case& spec, std::int64_t count) {
  return count == 0 && has_source(spec) ? std::nullopt : std::optional(count);
}

std::string why_unsupported(const Graph& graph, const Platform& platform) {
  if (platform.fault) return {};  // it has no description
  const Description& description = platform.description;
  const Settings& settings = graph.settings;
  if (const Features missing = features_missing(graph, description.features); !missing.empty())
    return fmt::format("it has no {}", fmt::join(missing, ", "));
  if (graph.source &&
      (is_quantised(settings.precision) || settings.data_parallel() || settings.feed != Feed::device))
    return fmt::format("{} has no quantised precisions, ranks or feed", graph.source->model);
  const std::string precision(name_of(settings.precision));
  if (const auto stated = description.precisions.find(precision);
      stated != description.precisions.end() && stated->second.support == Support::unsupported)
    return stated->second.note.empty() ? "it has no " + precision : stated->second.note;
  for (const Node& node : graph.nodes) {
    const std::string_view refused = traits_of(node.op).refused_if_quantised;
    if (is_quantised(settings.precision) && !refused.empty())
      return fmt::format("{} are not quantised", refused);
  }
  if (settings.feed == Feed::overlapped && description.cpu) return "a CPU cannot overlap the feed";
  try {
    require_ranks(platform, settings.rank_count());
    return {};
  } catch (const CaseError& error) {
    return error.what();
  }
}

}  // namespace dnnsweep
