#include "suite/cli/check_command.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "models/family.hpp"
#include "suite/cli/progress.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/table.hpp"
#include "suite/measure/golden.hpp"
#include "suite/sweep/spelling.hpp"

namespace dnnsweep {
namespace {

enum class Verdict { passed, failed, skipped };
constexpr auto names(Verdict) { return name_list("passed", "FAILED", "skipped"); }

struct Trial {
  const Golden* golden;
  Case spec;  // in the precision to check

  bool operator==(const Trial&) const = default;
};

struct Outcome {
  Verdict verdict;
  std::string reason;
  std::optional<Agreement> agreement = {};
};

Case with(Case spec, Key key, std::string_view word) {
  try {
    spec.set(key, canonical_choice(key, word).value_or(word));
    return spec;
  } catch (const ModelError& error) {
    throw InputError(fmt::format("--{}", error.what()));
  }
}

std::vector<Trial> named_trials(const std::vector<std::string>& ids) {
  std::vector<Trial> trials;
  for (const std::string& id : ids) {
    const Case spec = parse_case(id);
    const auto found = std::ranges::find(golden_cases(), with(spec, Key::precision, "fp32"), &Golden::spec);
    if (found == golden_cases().end()) {
      throw InputError(
          fmt::format("--case {}: it has no golden values; `dnnsweep check` lists those that do", id));
    }
    trials.push_back({&*found, spec});
  }
  if (ids.empty()) {
    for (const Golden& golden : golden_cases()) trials.push_back({&golden, golden.spec});
  }
  return trials;
}

std::vector<Trial> choose_trials(const CheckRequest& request) {
  std::vector<std::string_view> models;
  models.reserve(request.models.size());
  for (const std::string& model : request.models) models.push_back(with({}, Key::model, model).model());
  std::vector<Trial> trials;
  for (const Trial& trial : named_trials(request.case_ids)) {
    if (!models.empty() && std::ranges::count(models, trial.spec.model()) == 0) continue;
    if (request.precisions.empty()) trials.push_back(trial);
    for (const std::string& precision : request.precisions) {
      const Trial variant{trial.golden, with(trial.spec, Key::precision, precision)};
      if (std::ranges::count(trials, variant) == 0) trials.push_back(variant);
    }
  }
  if (trials.empty()) throw InputError("no golden case matches --model and --case");
  return trials;
}

Outcome attempt(const Trial& trial, const Platform& platform, WorkerPool& workers) {
  const Graph graph = build_graph(trial.spec);
  const Work work = count_work(graph);
  Fingerprint found;
  try {
    const LoadOptions options = claim_memory(platform, work.least_memory_bytes);
    workers.with_worker([&](Worker& worker) {
      worker.load(graph, options);
      found = take_fingerprint(worker, graph.settings);
    });
  } catch (const CaseError& error) {
    return {is_failure(error.status) ? Verdict::failed : Verdict::skipped,
            fmt::format("{}: {}", name_of(error.status), error.what())};
  }
  const Agreement agreement = judge(*trial.golden, graph.settings.precision, work, found);
  return {agreement.faults.empty() ? Verdict::passed : Verdict::failed,
          fmt::to_string(fmt::join(agreement.faults, "; ")), agreement};
}

Cells table_row(const Trial& trial, const Platform& platform, const Outcome& outcome) {
  const auto error = [&](auto member) {
    const auto value = outcome.agreement ? std::optional<double>(*outcome.agreement.*member) : std::nullopt;
    return value ? fmt::format("{:.1e}", *value) : "";
  };
  return {std::string(name_of(outcome.verdict)),
          platform.program.label,
          error(&Agreement::loss_error),
          error(&Agreement::grad_norm_error),
          error(&Agreement::drop_error),
          error(&Agreement::checksum_distance),
          short_id(trial.spec),
          outcome.reason};
}

}  // namespace

bool check_backends(const CheckRequest& request) {
  const std::vector<Trial> trials = choose_trials(request);
  Config config;
  request.platforms.apply_to(config);
  const std::vector<Platform> platforms = find_platforms(config);

  const auto start = std::chrono::steady_clock::now();
  ProgressDisplay display;
  std::vector<Cells> rows;
  std::map<Verdict, int> counts;
  for (const Platform& platform : platforms) {
    for (const std::string& warning : platform.warnings) display.say("warning: " + warning);
    bool lacks_checksum = false;
    WorkerPool workers(platform, config.method.timeout);
    for (const Trial& trial : trials) {
      display.show({.rows_done = rows.size(),
                    .rows = trials.size() * platforms.size(),
                    .elapsed = std::chrono::steady_clock::now() - start,
                    .activity = fmt::format("{}, {}", platform.name(), short_id(trial.spec))});
      const Outcome outcome = attempt(trial, platform, workers);
      ++counts[outcome.verdict];
      lacks_checksum |= outcome.agreement && !outcome.agreement->checksum_distance;
      rows.push_back(table_row(trial, platform, outcome));
    }
    if (lacks_checksum) {
      display.say(
          fmt::format("note: {} gives no checksum, so it is judged by its losses and gradient norm alone",
                      platform.program.label));
    }
  }
  display.clear();
  constexpr Align right = Align::right;
  const std::vector<Heading> headings{{"result"},
                                      {"backend"},
                                      {"loss error", right},
                                      {"norm error", right},
                                      {"drop error", right},
                                      {"checksum error", right},
                                      {"case"},
                                      {"reason"}};
  fmt::print("{}\n{} passed, {} failed, {} skipped\n", format_table(headings, rows), counts[Verdict::passed],
             counts[Verdict::failed], counts[Verdict::skipped]);
  return counts[Verdict::passed] > 0 && counts[Verdict::failed] == 0;
}

}  // namespace dnnsweep
