#include "suite/results/paradnn.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "suite/io/input_error.hpp"
#include "suite/io/json_text.hpp"
#include "suite/io/quantity.hpp"
#include "suite/io/text_file.hpp"
#include "suite/io/words.hpp"

namespace dnnsweep {
namespace {

using Json = nlohmann::json;

struct KnownPlatform {
  std::string_view name;
  std::string_view device;
  std::string_view precision;
  double peak_tflops_per_s;
  double bandwidth_gb_per_s;
};

constexpr std::array known_platforms{KnownPlatform{"tpu-v2", "Cloud TPU v2", "bf16", 180, 2400},
                                     KnownPlatform{"tpu-v3", "Cloud TPU v3", "bf16", 420, 3600},
                                     KnownPlatform{"v100", "NVIDIA V100", "fp16", 125, 900}};

/// A value for a message, truncated if it is long.
std::string shown(const Json& value) {
  return in_quotes(value.is_string() ? value.get<std::string>() : value.dump());
}

/// The fields that all rows of a file share.
Row platform_row(PublishedPlatform given) {
  const auto* known =
      std::ranges::find(known_platforms, lower_case(trimmed(given.name)), &KnownPlatform::name);
  if (known != known_platforms.end()) {
    given = {std::string(known->name),
             given.precision.empty() ? std::string(known->precision) : given.precision,
             given.peak_tflops_per_s.value_or(known->peak_tflops_per_s),
             given.bandwidth_gb_per_s.value_or(known->bandwidth_gb_per_s)};
  }
  Row row = imported_row(given);
  if (known != known_platforms.end()) row.device = known->device;
  if (given.precision.empty() || !given.peak_tflops_per_s || !given.bandwidth_gb_per_s) {
    throw InputError(fmt::format(
        "{} is not tpu-v2, tpu-v3 or v100, so it needs --precision, --peak-tflops and --bandwidth-gb",
        in_quotes(row.backend)));
  }
  row.spec.set(Key::model, std::string_view("fc"));
  try {
    const std::string precision = lower_case(given.precision);
    row.spec.set(Key::precision, std::string_view(precision));
    if (!row.spec.settings().precision_fits_mode())
      throw ModelError(
          fmt::format("{} is not defined for training, which ParaDnn's results are of", precision));
  } catch (const ModelError& error) {
    throw InputError(fmt::format("--precision: {}", error.what()));
  }
  return row;
}

/// The row, without an outcome, of a job named like layer_4-node_32-input_2000-output_200-bs_64.
Row job_row(Row row, const Json& label) {
  static const std::map<std::string_view, Key> keys{{"layer", Key::layers}, {"node", Key::nodes},
                                                    {"input", Key::input},  {"output", Key::output},
                                                    {"bs", Key::batch},     {"batchsize", Key::batch}};
  constexpr std::string_view expected =
      "not the name of a fully connected job, such as layer_4-node_32-input_2000-output_200-bs_64";
  if (!label.is_string()) throw ModelError(std::string(expected));
  for (const std::string_view part : split(label.get_ref<const std::string&>(), '-')) {
    const auto words = split(part, '_');
    const auto key = words.size() == 2 ? keys.find(words[0]) : keys.end();
    if (key == keys.end() || row.spec.has(key->second)) throw ModelError(std::string(expected));
    const auto number = parse_integer(words[1]);
    row.spec.set(key->second, number ? Value(*number) : Value(words[1]));
  }
  count_imported_work(row);
  return row;
}

void set_rate(Row& row, const Json& rate) {
  if (!rate.is_number() || rate.get<double>() <= 0)
    throw ModelError("example_per_sec must be a number above 0, not " + shown(rate));
  set_imported_time(row, 1000 * static_cast<double>(row.spec[Key::batch]) / rate.get<double>());
}

void set_state(Row& row, const Json& state) {
  if (!state.is_string()) throw ModelError("its state must be text, not " + shown(state));
  row.status = snake_case(state.get<std::string>()) == "oom" ? Status::out_of_memory : Status::failed;
  row.message = "ParaDnn: " + one_line(state.get<std::string>());
  derive(row);
}

/// Two parallel lists of a file: the jobs and their outcomes.
struct JobLists {
  const char* jobs;
  const char* outcomes;
  void (*record)(Row& row, const Json& outcome);
};

constexpr std::array job_lists{JobLists{"labels", "example_per_sec", set_rate},
                               JobLists{"err_jobs", "states", set_state}};

/// Any other list than those of job_lists is left empty.
Json read_json(const std::string& path) {
  constexpr std::size_t max_bytes = 250'000'000;
  constexpr std::size_t max_depth = 50;  // copying and printing a value recurse
  constexpr std::size_t max_jobs = 1'000'000;
  std::map<std::string, Json> kept;
  const auto take = [&](const std::string& list, Json& entry) {
    const auto is_named = [&](const JobLists& each) { return list == each.jobs || list == each.outcomes; };
    if (std::ranges::none_of(job_lists, is_named)) return true;
    if (entry.is_structured()) {
      throw InputError(fmt::format("{}: {}[{}] must be text or a number, not {}", path, list,
                                   kept[list].size(), shown(entry)));
    }
    kept[list].push_back(std::move(entry));
    if (kept[list].size() > max_jobs)
      throw InputError(fmt::format("{}: `{}` is over the limit of {}", path, list, counted(max_jobs, "job")));
    return true;
  };
  try {
    const std::string text = quote_non_finite(read_text(path, max_bytes));
    Json document = parse_json_lists(path, text, max_depth, take);
    for (auto& [list, entries] : kept) document[list] = std::move(entries);
    if (document.is_object() && document.contains("labels")) return document;
  } catch (const Json::exception& error) {
    throw InputError(fmt::format("{}: is not JSON: {}. For a CSV file, name its columns with --column", path,
                                 json_error_cause(error)));
  }
  throw InputError(fmt::format("{}: is not a ParaDnn result file: it has no list `labels`", path));
}

}  // namespace

std::vector<Row> import_paradnn(const std::string& path, const PublishedPlatform& platform) {
  const Row shared = platform_row(platform);
  const Json document = read_json(path);
  std::vector<Row> rows;
  std::set<std::string> seen;
  for (const JobLists& lists : job_lists) {
    const Json jobs = document.value(lists.jobs, Json::array());
    const Json outcomes = document.value(lists.outcomes, Json::array());
    if (!jobs.is_array() || !outcomes.is_array() || jobs.size() != outcomes.size()) {
      throw InputError(fmt::format("{}: `{}` and `{}` must be lists of the same length", path, lists.jobs,
                                   lists.outcomes));
    }
    for (std::size_t i = 0; i < jobs.size(); ++i) {
      try {
        Row& row = rows.emplace_back(job_row(shared, jobs[i]));
        lists.record(row, outcomes[i]);
        if (!seen.insert(row.id).second) throw ModelError("the job is listed twice");
      } catch (const ModelError& error) {
        throw InputError(
            fmt::format("{}: {}[{}], {}: {}", path, lists.jobs, i, shown(jobs[i]), one_line(error.what())));
      }
    }
  }
  if (rows.empty()) throw InputError(fmt::format("{}: lists no jobs", path));
  return rows;
}

}  // namespace dnnsweep
