// `check --ops`: the op table on any worker.
#include <fmt/format.h>

#include "suite/verify/check.hpp"
#include "suite/verify/faults.hpp"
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

  /// Adds what is known so far of the backend as a whole.
  CheckOutcome with_remarks(CheckOutcome outcome) const {
    const std::string subject = fmt::format("{} in {}", label_of(platform_), name_of(precision_));
    if (inspectable_ == false)
      outcome.remarks.push_back(subject +
                                " has no `read` request, so only its losses and checksums were checked.");
    if (!first_wrong_.empty())
      outcome.remarks.push_back(fmt::format("The first wrong op of {} is {}.", subject, first_wrong_));
    return outcome;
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

std::vector<Check> op_checks(std::span<const Platform> platforms, std::span<const Precision> precisions) {
  std::vector<Check> checks;
  for (const Platform& platform : platforms) {
    for (const Precision precision : precisions) {
      const auto on = std::make_shared<OpCheck>(platform, precision);
      const auto add = [&](const std::string& name, const auto&... subject) {
        checks.push_back({&platform, fmt::format("{} {}", name_of(precision), name), std::nullopt,
                          [=] { return on->with_remarks(on->check(subject...)); }});
      };
      for (const Entry& entry : op_table()) {
        for (const Mode mode : entry.modes) add(fmt::format("{} {}", entry.name, name_of(mode)), entry, mode);
      }
      for (const std::string_view name : names(Optimizer{}))
        add(fmt::format("optimizer {}", name), from_name<Optimizer>(name).value());
    }
  }
  return checks;
}

}  // namespace dnnsweep
