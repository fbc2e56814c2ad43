// The `check` command: verifies backends against the golden values.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "models/family.hpp"
#include "suite/cli/case_table.hpp"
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
  dnnsweep check --ranks 2 --feed serial                  data-parallel, with each batch copied in)";

/// The options as typed. An empty list of models or cases means all of them.
struct CheckRequest {
  PlatformRequest platforms;
  std::vector<std::string> precisions;  // empty: that of each case id, or else fp32
  std::vector<std::string> models;
  std::vector<std::string> case_ids;
  std::int64_t ranks = 0;  // 0: those of each case
  std::string feed;
};

enum class Verdict { passed, failed, skipped };
constexpr auto names(Verdict) { return name_list("passed", "FAILED", "skipped"); }

Colour colour_of(std::string_view verdict) {
  if (verdict == name_of(Verdict::passed)) return Colour::green;
  return verdict == name_of(Verdict::failed) ? Colour::red : Colour::yellow;
}

struct TestCase {
  const Golden* golden;
  Case spec;  // in the precision to check

  bool operator==(const TestCase&) const = default;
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

Outcome run_test(const TestCase& test, const Platform& platform, WorkerPool& workers) {
  const Graph graph = build_graph(test.spec);
  const Work work = count_work(graph);
  Fingerprint found;
  try {
    const LoadOptions options = claim_memory(platform, work.least_memory_bytes);
    workers.with_worker(
        [&](Worker& worker) {
          worker.load(graph, options);
          found = take_fingerprint(worker, graph.settings);
        },
        graph.settings.rank_count());
  } catch (const CaseError& error) {
    return {is_failure(error.status) ? Verdict::failed : Verdict::skipped,
            fmt::format("{}: {}", name_of(error.status), error.what())};
  }
  const Agreement agreement = judge(*test.golden, graph.settings.precision, work, found);
  return {agreement.faults.empty() ? Verdict::passed : Verdict::failed,
          fmt::to_string(fmt::join(agreement.faults, "; ")), agreement};
}

Cells table_row(const TestCase& test, const Platform& platform, const Outcome& outcome) {
  const auto error = [&](auto member) {
    const auto value = outcome.agreement ? std::optional<double>(*outcome.agreement.*member) : std::nullopt;
    return value ? fmt::format("{:.1e}", *value) : "";
  };
  return {std::string(name_of(outcome.verdict)),
          platform.card_role == CardRole::none ? platform.program.label
                                               : platform.program.label + " " + platform.placement.device,
          error(&Agreement::loss_error),
          error(&Agreement::grad_norm_error),
          error(&Agreement::drop_error),
          error(&Agreement::checksum_distance),
          short_id(test.spec),
          outcome.reason};
}

void print_results(std::vector<CaseRow> rows, std::map<Verdict, int>& counts) {
  constexpr Align right = Align::right;
  const std::vector<TableColumn> columns{{{"result", Align::left, colour_of}},
                                         {{"backend"}, ColumnRole::platform},
                                         {{"loss error", right}},
                                         {{"norm error", right}},
                                         {{"drop error", right}},
                                         {{"checksum error", right}},
                                         {{"case"}, ColumnRole::id},
                                         {{"reason"}, ColumnRole::note}};
  const Screen screen = screen_of(stdout);
  const std::string totals = fmt::format("{} passed, {} failed, {} skipped", counts[Verdict::passed],
                                         counts[Verdict::failed], counts[Verdict::skipped]);
  const bool passed = counts[Verdict::passed] > 0 && counts[Verdict::failed] == 0;
  fmt::print("{}\n{}\n", format_case_table(columns, std::move(rows), screen),
             paint(totals, passed ? Colour::green : Colour::red, screen));
}

/// Gives whether a case passed and none failed.
bool check_backends(const CheckRequest& request) {
  const std::vector<TestCase> tests = choose_tests(request);
  Config config;
  request.platforms.apply_to(config);
  std::vector<Platform> platforms = find_platforms(config);
  for (Platform& platform : platforms) platform.rank_options.may_share_cores = true;
  warn_of_unused_placement({.platforms = request.platforms}, config, platforms);
  for (const TestCase& test : tests) config.cases.push_back(test.spec);

  const auto start = std::chrono::steady_clock::now();
  ProgressDisplay display(config.cases, "cases");
  std::vector<CaseRow> rows;
  std::map<Verdict, int> counts;
  for (const Platform& platform : platforms) {
    for (const std::string& warning : platform.warnings) warn(warning);
    bool lacks_checksum = false;
    WorkerPool workers(platform, config.method.timeout);
    for (const TestCase& test : tests) {
      if (!platform.takes(test.spec)) continue;
      display.show({.rounds_done = rows.size(),
                    .rounds = tests.size() * platforms.size(),
                    .elapsed = std::chrono::steady_clock::now() - start,
                    .spec = &test.spec,
                    .activity = platform.name()});
      const Outcome outcome = run_test(test, platform, workers);
      ++counts[outcome.verdict];
      lacks_checksum |= outcome.agreement && !outcome.agreement->checksum_distance;
      rows.push_back({&test.spec, table_row(test, platform, outcome)});
      if (!is_quiet() || outcome.verdict != Verdict::failed) continue;
      print_labelled(name_of(outcome.verdict), Colour::red,
                     fmt::format("{} on {}: {}", short_id(test.spec), platform.name(), outcome.reason));
    }
    if (lacks_checksum) {
      note(fmt::format("{} gives no checksum, so it is judged by its losses and gradient norm alone",
                       platform.program.label));
    }
  }
  erase_status_line();
  if (!is_quiet()) print_results(std::move(rows), counts);
  return counts[Verdict::passed] > 0 && counts[Verdict::failed] == 0;
}

}  // namespace

void add_check(CLI::App& app, Exit& exit) {
  const auto request = std::make_shared<CheckRequest>();
  CLI::App& command =
      add_command(app, "check", "Verify backends against the golden losses and gradients", examples);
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
  command.callback([request, &exit] { exit = check_backends(*request) ? Exit::done : Exit::failed; });
}

}  // namespace dnnsweep
