// The `check` command: verifies backends against the golden values, or starts one of the other checks.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "models/family.hpp"
#include "suite/cli/check_outcomes.hpp"
#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/progress.hpp"
#include "suite/io/input_error.hpp"
#include "suite/measure/golden.hpp"
#include "suite/sweep/spelling.hpp"

namespace dnnsweep {
namespace {

constexpr const char* examples = R"(Examples:
  dnnsweep check                                          every native backend, in fp32
  dnnsweep check --backend cudnn --precision bf16,fp16    other precisions
  dnnsweep check --backend torch --model fc,rnn           some of the models
  dnnsweep check --ranks 2 --feed serial                  data-parallel, with each batch copied in
  dnnsweep check --ops --backend mine=./mine.py           every op, to find the first that is wrong
  dnnsweep check mine.yaml --against onednn --backend x   your own cases)";

/// The options as typed. An empty list of models or cases means all of them.
struct CheckRequest {
  PlatformRequest platforms;
  std::vector<std::string> precisions;  // empty: that of each case id, or else fp32
  std::vector<std::string> models;
  std::vector<std::string> case_ids;
  std::int64_t ranks = 0;  // 0: those of each case
  std::string feed;
  bool ops = false;
  std::string against;
  std::string config;
  std::vector<std::string> overrides;
};

struct TestCase {
  const Golden* golden;
  Case spec;  // in the precision to check

  bool operator==(const TestCase&) const = default;
};

struct Outcome : CheckOutcome {
  std::optional<Agreement> agreement = {};
};

Case with(Case spec, Key key, std::string_view word) {
  try {
    spec.set(key, canonical_choice(key, word).value_or(word));
    return spec;
  } catch (const ModelError& error) {
    throw InputError(fmt::format("--{}{}", error.what(), suggestion(word, choices(key))));
  }
}

Case in_precision(const Case& spec, Precision precision) {
  return with(spec, Key::precision, name_of(precision));
}

TestCase named_test(const std::string& id, const Case& spec) {
  const Precision precision = spec.settings().precision;
  if (const Golden* golden = find_golden(spec)) return {golden, spec};
  throw InputError(fmt::format(
      "--case {0}: it has no golden values in {1}; `dnnsweep check --precision {1}` lists the cases that do",
      id, name_of(precision)));
}

/// The tests in one precision; without one, each case id keeps its own.
std::vector<TestCase> tests_in(std::optional<Precision> precision, const std::vector<std::string>& ids) {
  std::vector<TestCase> tests;
  for (const std::string& id : ids) {
    const Case spec = parse_case(id);
    tests.push_back(named_test(id, in_precision(spec, precision.value_or(spec.settings().precision))));
  }
  if (!ids.empty()) return tests;
  const Precision chosen = precision.value_or(Precision::fp32);
  for (const auto* list : {&golden_cases(chosen), &golden_cases_with_ranks(chosen)}) {
    for (const Golden& golden : *list) tests.push_back({&golden, in_precision(golden.spec, chosen)});
  }
  return tests;
}

/// Applies --feed and --ranks. False if the golden values do not hold for the result.
bool adapt(TestCase& test, const CheckRequest& request) {
  if (!request.feed.empty()) test.spec = with(test.spec, Key::feed, request.feed);
  if (request.ranks == 0) return true;
  test.spec.set(Key::ranks, request.ranks);
  return test.spec.settings().rank_count() == request.ranks && test.spec[Key::batch] % request.ranks == 0 &&
         find_golden(test.spec) == test.golden;
}

std::vector<TestCase> choose_tests(const CheckRequest& request) {
  std::vector<std::string_view> models;
  models.reserve(request.models.size());
  for (const std::string& model : request.models) models.push_back(with({}, Key::model, model).model());
  std::vector<std::optional<Precision>> precisions(request.precisions.empty() ? 1 : 0);
  for (const std::string& word : request.precisions)
    precisions.emplace_back(with({}, Key::precision, word).settings().precision);

  std::vector<TestCase> tests;
  for (const std::optional<Precision> precision : precisions) {
    for (TestCase test : tests_in(precision, request.case_ids)) {
      const bool chosen = models.empty() || std::ranges::count(models, test.spec.model()) > 0;
      if (chosen && adapt(test, request) && std::ranges::count(tests, test) == 0) tests.push_back(test);
    }
  }
  if (tests.empty()) throw InputError("no golden case matches --model, --case, --ranks and --precision");
  return tests;
}

Outcome run_test(const TestCase& test, WorkerPool& workers) {
  const Graph graph = build_graph(test.spec);
  try {
    const Agreement agreement =
        judge(*test.golden, graph.settings.precision, count_work(graph), fingerprint_on(workers, graph));
    return {{agreement.faults.empty() ? CheckResult::passed : CheckResult::failed,
             fmt::to_string(fmt::join(agreement.faults, "; "))},
            agreement};
  } catch (const CaseError& error) {
    return {CheckOutcome::of(error)};
  }
}

Cells table_row(const TestCase& test, const Platform& platform, const Outcome& outcome) {
  const auto error = [&](auto member) {
    const auto value = outcome.agreement ? std::optional<double>(*outcome.agreement.*member) : std::nullopt;
    return value ? fmt::format("{:.1e}", *value) : "";
  };
  return {std::string(name_of(outcome.result)),
          label_of(platform),
          error(&Agreement::loss_error),
          error(&Agreement::grad_norm_error),
          error(&Agreement::drop_error),
          error(&Agreement::checksum_distance),
          short_id(test.spec),
          outcome.reason};
}

std::string format_outcomes(std::vector<Cells> rows, const std::vector<const Case*>& cases) {
  constexpr Align right = Align::right;
  const std::vector<TableColumn> columns{{"result", colour_of_result}, {"backend", ColumnRole::label},
                                         {"loss error", right},        {"norm error", right},
                                         {"drop error", right},        {"checksum error", right},
                                         {"case", ColumnRole::id},     {"reason", ColumnRole::note}};
  return format_case_table({columns, std::move(rows)}, cases, screen_of(stdout));
}

std::vector<Platform> platforms_to_check(const CheckRequest& request, const Config& config) {
  std::vector<Platform> platforms = find_platforms(config);
  for (Platform& platform : platforms) {
    platform.rank_options.may_share_cores = true;
    for (const std::string& warning : platform.warnings) warn(warning);
  }
  warn_of_unused_placement({.platforms = request.platforms}, config, platforms);
  return platforms;
}

bool check_golden_cases(const CheckRequest& request) {
  const std::vector<TestCase> tests = choose_tests(request);
  Config config;
  request.platforms.apply_to(config);
  const std::vector<Platform> platforms = platforms_to_check(request, config);
  for (const TestCase& test : tests) config.cases.push_back(test.spec);

  const auto start = std::chrono::steady_clock::now();
  ProgressDisplay display(config.cases, "cases");
  std::vector<Cells> rows;
  std::vector<const Case*> cases;
  CheckTally tally;
  for (const Platform& platform : platforms) {
    bool lacks_checksum = false;
    WorkerPool workers(platform, config.method.timeout);
    for (const TestCase& test : tests) {
      if (!platform.takes(test.spec)) continue;
      display.show({.rounds_done = rows.size(),
                    .rounds = tests.size() * platforms.size(),
                    .elapsed = std::chrono::steady_clock::now() - start,
                    .spec = &test.spec,
                    .activity = platform.name()});
      const Outcome outcome = run_test(test, workers);
      tally.add(outcome, short_id(test.spec), platform);
      lacks_checksum |= outcome.agreement && !outcome.agreement->checksum_distance;
      rows.push_back(table_row(test, platform, outcome));
      cases.push_back(&test.spec);
    }
    if (lacks_checksum) {
      note(fmt::format("{} gives no checksum, so it is judged by its losses and gradient norm alone",
                       platform.program.label));
    }
  }
  return tally.finish(format_outcomes(std::move(rows), cases));
}

bool check_op_table(const CheckRequest& request) {
  std::vector<Precision> precisions(request.precisions.empty() ? 1 : 0, Precision::fp32);
  for (const std::string& word : request.precisions) {
    if (is_quantised(precisions.emplace_back(with({}, Key::precision, word).settings().precision)))
      throw InputError(fmt::format("--ops takes fp32, tf32, bf16 and fp16; check {} without it", word));
  }
  Config config;
  request.platforms.apply_to(config);
  return check_ops(platforms_to_check(request, config), precisions);
}

bool check_own_cases(const CheckRequest& request) {
  SweepRequest sweep{request.config, request.overrides, request.case_ids, {}, request.platforms};
  if (!request.precisions.empty())
    sweep.overrides.push_back(fmt::format("precision=[{}]", fmt::join(request.precisions, ", ")));
  if (!request.models.empty())
    sweep.overrides.push_back(fmt::format("model=[{}]", fmt::join(request.models, ", ")));
  const Config config = resolve(sweep);
  Config of_baseline;
  of_baseline.backends = {request.against};
  Platform baseline = list_platforms(of_baseline).front();
  baseline.rank_options.may_share_cores = true;
  std::vector<Platform> platforms = platforms_to_check(request, config);
  std::erase_if(platforms,
                [&](const Platform& each) { return each.program.label == baseline.program.label; });
  if (platforms.empty()) throw InputError("name the backend to check against it with --backend");
  return check_against(baseline, platforms, config);
}

/// Gives whether a test passed and none failed.
bool check_backends(const CheckRequest& request) {
  if (request.ops) return check_op_table(request);
  return request.against.empty() ? check_golden_cases(request) : check_own_cases(request);
}

}  // namespace

void add_check(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<CheckRequest>();
  CLI::App& command = add_command(
      app, "check", "Verify backends against golden values, op by op, or against each other", examples);
  add_platform_options(command, request->platforms);
  add_value(command, "--precision", "PRECISIONS", request->precisions,
            "A list of precisions, such as bf16,int8 (default: fp32)")
      ->delimiter(',');
  add_value(command, "--model", "MODELS", request->models, "Only the cases of these models, such as fc,rnn")
      ->delimiter(',');
  add_value(command, "--case", "ID", request->case_ids, "Only this case; may be repeated");
  add_value(command, "--ranks", "N", request->ranks,
            "Train on this many ranks, in the cases whose values hold for that")
      ->check(integer_between(1, 65'536));
  add_value(command, "--feed", "FEED", request->feed, "Feed each batch from the host: serial or overlapped");
  auto* ops = command.add_flag("--ops", request->ops,
                               "Check every op on small graphs, and name the first that is wrong");
  auto* against = add_value(command, "--against", "BACKEND", request->against,
                            "Check a config's cases against this backend");
  add_value(command, "config", "CONFIG", request->config, "With --against: a YAML file or a preset")
      ->needs(against);
  add_value(command, "--set", "KEY=VALUE", request->overrides, "With --against: override a key of the config")
      ->needs(against);
  for (const char* other : {"--against", "--model", "--case", "--ranks", "--feed"}) ops->excludes(other);
  against->excludes("--ranks")->excludes("--feed");
  command.callback([request, &exit] { exit = check_backends(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
