// `check --ops`: the op table on any worker.
#include <fmt/format.h>

#include "suite/cli/check_outcomes.hpp"
#include "suite/cli/console.hpp"
#include "suite/cli/progress.hpp"
#include "suite/verify/blame.hpp"
#include "suite/verify/op_checks.hpp"
#include "suite/verify/op_table.hpp"

namespace dnnsweep {
namespace {

using namespace verify;

struct WrongOp {
  std::string op;
  std::string evidence;
};

/// One platform in one precision. Its worker is replaced only after an error.
class OpCheck {
 public:
  OpCheck(const Platform& platform, Precision precision) : platform_(platform), precision_(precision) {}

  CheckOutcome check(const Entry& entry, Mode mode) {
    const Graph graph = entry.graph(mode, precision_);
    std::set<std::string_view>& trusted = trusted_[mode];
    CheckOutcome outcome = attempt([&](Worker& worker) -> std::optional<WrongOp> {
      if (!inspectable_) inspectable_ = can_be_inspected(worker, graph);
      const Observation seen = observe(worker, graph, *inspectable_);
      if (const Faults faults = check_against_reference(graph, seen); !faults.empty())
        return WrongOp{blame(graph, faults.front(), trusted), faults.front().text};
      if (const Faults faults = check_consistency(graph, seen); !faults.empty())
        return WrongOp{"the step around the ops", faults.front().text};
      for (const Node& node : graph.nodes) trusted.insert(op_name(node.op));
      return std::nullopt;
    });
    if (outcome.result == CheckResult::failed && first_wrong_.empty())
      first_wrong_ = blame(graph, {}, trusted);  // after an error
    return outcome;
  }

  CheckOutcome check(Optimizer optimizer) {
    return attempt([&](Worker& worker) -> std::optional<WrongOp> {
      const Faults faults = check_optimizer(worker, optimizer, precision_);
      return faults.empty() ? std::nullopt
                            : std::optional(WrongOp{std::string(name_of(optimizer)), faults.front().text});
    });
  }

  std::string summary() const {
    const std::string subject = fmt::format("{} in {}", label_of(platform_), name_of(precision_));
    std::string text;
    if (inspectable_ == false)
      text += subject + " has no `read` request, so only its losses and checksums were checked.\n";
    if (!first_wrong_.empty())
      text += fmt::format("The first wrong op of {} is {}.\n", subject, first_wrong_);
    return text;
  }

 private:
  CheckOutcome attempt(const std::function<std::optional<WrongOp>(Worker&)>& test) {
    try {
      if (!worker_)
        worker_ = std::make_unique<Worker>(platform_.program, platform_.placement, Method().timeout);
      const auto wrong = test(*worker_);
      if (!worker_->description().reusable) worker_.reset();
      if (!wrong) return {};
      if (first_wrong_.empty()) first_wrong_ = wrong->op;
      return {CheckResult::failed, fmt::format("{}: {}", wrong->op, wrong->evidence)};
    } catch (const CaseError& error) {
      if (error.status != Status::unsupported) worker_.reset();
      return CheckOutcome::of(error);
    }
  }

  const Platform& platform_;
  Precision precision_;
  std::unique_ptr<Worker> worker_;
  std::optional<bool> inspectable_;
  std::map<Mode, std::set<std::string_view>> trusted_;
  std::string first_wrong_;
};

}  // namespace

bool check_ops(std::span<const Platform> platforms, std::span<const Precision> precisions) {
  std::vector<std::pair<std::string, std::function<CheckOutcome(OpCheck&)>>> tests;
  for (const Entry& entry : op_table()) {
    for (const Mode mode : entry.modes)
      tests.emplace_back(fmt::format("{} {}", entry.name, name_of(mode)),
                         [=](OpCheck& on) { return on.check(entry, mode); });
  }
  for (const std::string_view name : names(Optimizer{}))
    tests.emplace_back(fmt::format("optimizer {}", name),
                       [=](OpCheck& on) { return on.check(from_name<Optimizer>(name).value()); });

  const auto start = std::chrono::steady_clock::now();
  ProgressDisplay display({}, "entries");
  CheckTally tally;
  std::vector<Cells> rows;
  std::string summary;
  for (const Platform& platform : platforms) {
    for (const Precision precision : precisions) {
      OpCheck on(platform, precision);
      for (const auto& [name, test] : tests) {
        display.show({.rounds_done = tally.size(),
                      .rounds = tests.size() * platforms.size() * precisions.size(),
                      .elapsed = std::chrono::steady_clock::now() - start,
                      .activity = name + ", " + platform.name()});
        const CheckOutcome outcome = test(on);
        tally.add(outcome, name, platform);
        rows.push_back({std::string(name_of(outcome.result)), label_of(platform),
                        std::string(name_of(precision)), name, outcome.reason});
      }
      summary += on.summary();
    }
  }
  const std::vector<TableColumn> columns{{"result", colour_of_result},
                                         {"backend", ColumnRole::label},
                                         {"precision", ColumnRole::label},
                                         {"entry"},
                                         {"reason", ColumnRole::note}};
  const Screen screen = screen_of(stdout);
  return tally.finish(Table{columns, std::move(rows)}.text(screen) +
                      (summary.empty() ? "" : '\n' + wrap(summary, screen)));
}

}  // namespace dnnsweep
