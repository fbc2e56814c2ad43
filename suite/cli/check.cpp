// The `check` command: verifies backends against the golden values, op by op, or against each other.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "suite/cli/commands.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/no_effect.hpp"
#include "suite/cli/options.hpp"
#include "suite/cli/progress.hpp"
#include "suite/io/input_error.hpp"
#include "suite/io/spelling.hpp"
#include "suite/io/words.hpp"
#include "suite/results/case_table.hpp"
#include "suite/verify/check.hpp"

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

/// The value of the option that is named after a key, in our spelling. Throws InputError.
Case case_with(Key key, std::string_view word) {
  try {
    return Case().with(key, canonical_choice(key, word).value_or(word));
  } catch (const ModelError& error) {
    throw InputError(fmt::format("--{}{}", error.what(), suggestion(word, choices(key))));
  }
}

std::vector<Precision> precisions_of(const CheckRequest& request) {
  std::vector<Precision> precisions(request.precisions.size());
  std::ranges::transform(request.precisions, precisions.begin(), [](const std::string& word) {
    return case_with(Key::precision, word).settings().precision;
  });
  return precisions;
}

Colour colour_of_result(std::string_view result) {
  if (result == name_of(CheckResult::passed)) return Colour::green;
  return result == name_of(CheckResult::failed) ? Colour::red : Colour::yellow;
}

Cells table_row(const Check& check, const CheckOutcome& outcome) {
  const auto error = [&](auto member) {
    const auto value = outcome.agreement ? std::optional<double>(*outcome.agreement.*member) : std::nullopt;
    return value ? fmt::format("{:.1e}", *value) : "";
  };
  return {std::string(name_of(outcome.result)),
          label_of(*check.platform),
          error(&Agreement::loss_error),
          error(&Agreement::grad_norm_error),
          error(&Agreement::drop_error),
          error(&Agreement::checksum_distance),
          check.name,
          outcome.reason};
}

/// Prints the outcomes, and gives whether a check passed and none failed. `cases` is empty for the op table.
bool run_checks(std::vector<Check> checks, std::span<const Case> cases) {
  using enum CheckResult;
  constexpr Align right = Align::right;
  Table table{{{"result", colour_of_result},
               {"backend", ColumnRole::label},
               {"loss error", right},
               {"norm error", right},
               {"drop error", right},
               {"checksum error", right},
               cases.empty() ? TableColumn("entry") : TableColumn("case", ColumnRole::id),
               {"reason", ColumnRole::note}}};
  std::vector<const Case*> specs;
  std::map<CheckResult, int> counts;
  std::set<std::string> remarks;
  const auto start = std::chrono::steady_clock::now();
  ProgressDisplay display(cases, "checks");
  for (Check& check : checks) {
    if (check.spec) specs.push_back(&*check.spec);
    display.show({.rounds_done = table.rows.size(),
                  .rounds = checks.size(),
                  .elapsed = std::chrono::steady_clock::now() - start,
                  .spec = check.spec ? specs.back() : nullptr,
                  .activity = (check.spec ? "" : check.name + ", ") + check.platform->name()});
    const CheckOutcome outcome = check.run();
    ++counts[outcome.result];
    remarks.insert(outcome.remarks.begin(), outcome.remarks.end());
    table.rows.push_back(table_row(check, outcome));
    if (is_quiet() && outcome.result == failed)
      print_labelled(name_of(failed), Colour::red,
                     fmt::format("{} on {}: {}", check.name, check.platform->name(), outcome.reason));
  }
  const bool good = counts[passed] > 0 && counts[failed] == 0;
  if (is_quiet()) return good;
  erase_status_line();
  const Screen screen = screen_of(stdout);
  fmt::print("{}\n", format_case_table(std::move(table), specs, screen));
  for (const std::string& remark : remarks) fmt::print("{}\n", wrap(remark, screen));
  const std::string totals =
      fmt::format("{} passed, {} failed, {} skipped", counts[passed], counts[failed], counts[skipped]);
  fmt::print("{}\n", paint(totals, good ? Colour::green : Colour::red, screen));
  return good;
}

std::vector<Platform> platforms_to_check(const CheckRequest& request, Config config = {}) {
  request.platforms.apply_to(config);
  std::vector<Platform> platforms = find_platforms(config);
  for (Platform& platform : platforms) {
    platform.rank_options.may_share_cores = true;
    for (const std::string& warning : platform.warnings) warn(warning);
  }
  warn_of_unused_placement({.platforms = request.platforms}, config, platforms);
  return platforms;
}

bool check_golden_cases(const CheckRequest& request) {
  GoldenSelection selection{precisions_of(request), {}, request.case_ids, request.ranks};
  for (const std::string& word : request.models)
    selection.models.emplace_back(case_with(Key::model, word).model());
  if (!request.feed.empty()) selection.feed = to_text(case_with(Key::feed, request.feed).get(Key::feed));
  const std::vector<Case> cases = select_golden_cases(selection);
  return run_checks(golden_checks(platforms_to_check(request), cases), cases);
}

bool check_op_table(const CheckRequest& request) {
  std::vector<Precision> precisions = precisions_of(request);
  for (const Precision precision : precisions) {
    if (is_quantised(precision))
      throw InputError(
          fmt::format("--ops takes fp32, tf32, bf16 and fp16; check {} without it", name_of(precision)));
  }
  if (precisions.empty()) precisions = {Precision::fp32};
  return run_checks(op_checks(platforms_to_check(request), precisions), {});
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
  return run_checks(checks_against(baseline, platforms, config), config.cases);
}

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
      ->check(CLI::Range(1, 65'536));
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
