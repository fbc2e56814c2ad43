#include "suite/report/chart_data.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <ranges>

#include "suite/analysis/speedup.hpp"
#include "suite/analysis/summary.hpp"
#include "suite/analysis/trend.hpp"
#include "suite/report/tables.hpp"

namespace dnnsweep::analysis {
namespace {

using Json = nlohmann::json;

/// Six significant digits. Null for nothing, and for what a logarithmic axis cannot show.
template <class Number>
Json positive(std::optional<Number> number) {
  if (!(number > 0)) return nullptr;
  const auto value = static_cast<double>(*number);
  const double places = 5 - std::floor(std::log10(value));
  const double scale = std::pow(10.0, std::abs(places));
  return places >= 0 ? std::round(value * scale) / scale : std::round(value / scale) * scale;
}

Json value_json(const Case& spec, Key key) {
  const Value value = spec.get(key);
  if (value.index() == 0) return nullptr;
  const bool exact_in_javascript = key_info(key).type.max <= std::int64_t{1} << 53;
  if (const auto* integer = std::get_if<std::int64_t>(&value); integer && exact_in_javascript)
    return *integer;
  if (const auto* real = std::get_if<double>(&value)) return *real;
  return to_text(value);
}

Json workload_columns(const Group& group) {
  Json columns = Json::array();
  for (const Key key : all_keys) {
    if (std::ranges::none_of(group.workloads, [&](const Case& spec) { return spec.has(key); })) continue;
    Json values = Json::array();
    Json not_in_id = Json::array();  // the workloads that have the key, but not in their ids
    for (const Case& spec : group.workloads) {
      if (spec.has(key) && !spec.id_includes(key)) not_in_id.push_back(values.size());
      values.push_back(value_json(spec, key));
    }
    columns.push_back({{"key", name_of(key)},
                       {"isChoice", !choices(key).empty()},
                       {"named", key_info(key).id_form == IdForm::named},
                       {"notInId", std::move(not_in_id)},
                       {"values", std::move(values)}});
  }
  return columns;
}

Json result_columns(std::size_t platform, const Newest& rows) {
  Json columns;
  const auto add = [&](const char* name, const std::function<Json(const Row&)>& measure) {
    Json& values = columns[name];
    for (const auto& [workload, row] : rows) values.push_back(measure(*row));
    if (std::ranges::all_of(values, &Json::is_null)) values = Json::array();
  };
  for (const auto& [workload, row] : rows) columns["workload"].push_back(workload);
  add("status", [](const Row& row) { return name_of(row.status); });
  add("stepMs", [](const Row& row) { return is_timed(row) ? positive(row.step_ms) : Json(); });
  add("params", [](const Row& row) { return positive(row.params); });
  add("gflops", [](const Row& row) { return positive(row.gflops_per_s); });
  add("intensity", [](const Row& row) { return positive(row.intensity); });
  add("utilisation", [](const Row& row) { return positive(row.utilisation); });
  const auto share_of_step = [](std::optional<double> Row::* part) {
    return [part](const Row& row) {
      return is_timed(row) && row.*part ? Json(std::max(0.0, *(row.*part) / *row.step_ms)) : Json();
    };
  };
  add("commShare", share_of_step(&Row::exposed_comm_ms));
  add("feedShare", share_of_step(&Row::exposed_feed_ms));
  add("joules", [](const Row& row) { return positive(row.joules_per_step); });
  add("perDollar", [](const Row& row) { return positive(row.examples_per_dollar); });
  add("p50Ms", [](const Row& row) { return positive(row.p50_ms); });
  add("p99Ms", [](const Row& row) { return positive(row.p99_ms); });
  return {{"platform", platform}, {"columns", std::move(columns)}};
}

Json fit_json(const Sensitivity& each) {
  Json weights = Json::array();
  for (const auto& [term, weight] : each.fit.weights) weights.push_back({{"term", term}, {"weight", weight}});
  return {{"platform", each.platform},
          {"baseline", each.baseline ? Json(*each.baseline) : Json()},
          {"weights", std::move(weights)},
          {"rSquared", each.fit.r_squared},
          {"cases", each.fit.cases}};
}

Json trend_json(const Trend& trend) {
  Json points = Json::array();
  for (const auto& [first, cases, speed, low, high] : trend.points) {
    points.push_back({{"time", first->time},
                      {"run", first->run_id},
                      {"versions", first->library + (first->driver.empty() ? "" : ", " + first->driver)},
                      {"cases", cases},
                      {"speed", speed},
                      {"low", low},
                      {"high", high}});
  }
  return {{"trendGroup", trend.trend_group}, {"points", std::move(points)}};
}

/// As [workload, platform, earlier platform].
Json pairs_json(bool WorkCheck::* outcome, const Group& group) {
  Json pairs = Json::array();
  for (const std::size_t platform : std::views::keys(group.newest)) {
    for (const std::size_t earlier : std::views::keys(group.newest)) {
      if (earlier == platform) break;
      for (const std::size_t workload : workloads_with(outcome, group, {platform, earlier}))
        pairs.push_back({workload, platform, earlier});
    }
  }
  return pairs;
}

Json group_json(const Study& study, const Group& group, std::span<const Sensitivity> fits) {
  Json out{{"family", group.family}, {"mode", name_of(group.mode)},
           {"title", group.title()}, {"realWorld", group.family == real_world_family},
           {"fits", Json::array()},  {"trends", Json::array()}};
  out["keys"] = workload_columns(group);
  out["mismatches"] = pairs_json(&WorkCheck::mismatch, group);
  out["unverified"] = pairs_json(&WorkCheck::unverified, group);
  for (const auto& [platform, rows] : group.newest) out["results"].push_back(result_columns(platform, rows));
  for (const Sensitivity& each : fits) {
    if (each.group == &group) out["fits"].push_back(fit_json(each));
  }
  for (const Trend& trend : trends(study, group)) out["trends"].push_back(trend_json(trend));
  return out;
}

Json platform_json(const Study& study, std::size_t index) {
  const PlatformVariant& platform = study.platforms[index];
  const Row& row = *summarise_platform(study, index).latest;
  return {{"name", platform.name},
          {"letter", platform_letter(index)},
          {"device", row.device},
          {"precision", name_of(row.spec.settings().precision)},
          {"threads", positive(row.threads)},
          {"hasMaxThreads", platform.has_max_threads},
          {"threadGroup", platform.thread_group},
          {"trendGroup", platform.trend_group},
          {"peak", positive(row.peak_gflops_per_s)},
          {"bandwidth", positive(row.bandwidth_gb_per_s)}};
}

Json profile_json(const Profile& profile) {
  Json operations = Json::array();
  for (const Operation& each : profile.operations) {
    operations.push_back({{"node", each.node},
                          {"kind", each.kind()},
                          {"direction", name_of(each.direction)},
                          {"kernel", each.kernel},
                          {"shapes", each.shapes},
                          {"ms", each.time_ms},
                          {"gflops", positive(each.gflops_per_s())},
                          {"intensity", positive(each.intensity())}});
  }
  return {{"id", profile.spec.id()},
          {"platform", profile.platform()},
          {"backend", profile.backend},
          {"threads", positive(profile.threads)},
          {"device", profile.device},
          {"stepMs", profile.step_ms},
          {"peak", positive(profile.peak_gflops_per_s)},
          {"bandwidth", positive(profile.bandwidth_gb_per_s)},
          {"operations", std::move(operations)}};
}

}  // namespace

Json chart_data(const Study& study, std::span<const Sensitivity> fits, std::span<const Profile> profiles) {
  Json data{{"platforms", Json::array()}, {"groups", Json::array()}, {"profiles", Json::array()}};
  for (std::size_t i = 0; i < study.platforms.size(); ++i)
    data["platforms"].push_back(platform_json(study, i));
  for (const Group& group : study.groups) data["groups"].push_back(group_json(study, group, fits));
  for (const Profile& profile : profiles) data["profiles"].push_back(profile_json(profile));
  return data;
}

}  // namespace dnnsweep::analysis
