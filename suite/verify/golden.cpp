#include "suite/verify/golden.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/family.hpp"
#include "suite/io/csv_table.hpp"
#include "suite/results/case_columns.hpp"
#include "suite/results/tolerances.hpp"

namespace dnnsweep {
namespace {

constexpr std::string_view golden_csv =
#include "golden_csv.inc"
    ;

std::vector<Golden> read_golden() {
  const CsvTable table("golden.csv", std::string(golden_csv), {"model", "params", "step_flops", "loss"});
  const CaseColumns cases(table);
  std::vector<Golden> all;
  for (std::size_t row = 0; row < table.size(); ++row) {
    const auto real = [&](std::string_view column) { return table.real(row, table.find(column)); };
    const auto integer = [&](std::string_view column) {
      return table.integer(row, table.find(column)).value();
    };
    all.push_back({cases.read(row), integer("params"), integer("step_flops"),
                   Fingerprint{real("loss").value(), real("grad_norm"), real("loss_after"),
                               table.reals(row, table.find("checksum"))}});
  }
  return all;
}

/// The weight-only precisions have rows of their own, computed with the quantised weights.
bool applies(const Golden& golden, Precision precision) {
  Settings settings = golden.spec.settings();
  if (settings.precision != Precision::fp32) return settings.precision == precision;
  settings.precision = precision;
  return settings.precision_fits_mode() && quantised_operands(precision) != Quantised::weights;
}

double relative_error(double found, double expected) {
  return std::abs(found - expected) / std::abs(expected);
}

const std::vector<Golden>& listed(Precision precision, bool data_parallel) {
  static const auto lists = [] {
    std::array<std::array<std::vector<Golden>, 2>, names(Precision{}).size()> all;
    for (const Golden& golden : read_golden()) {
      for (std::size_t i = 0; i < all.size(); ++i) {
        if (applies(golden, static_cast<Precision>(i)))
          all[i].at(golden.spec.settings().data_parallel() ? 1 : 0).push_back(golden);
      }
    }
    return all;
  }();
  return lists.at(static_cast<std::size_t>(precision)).at(data_parallel ? 1 : 0);
}

}  // namespace

const std::vector<Golden>& golden_cases(Precision precision) { return listed(precision, false); }

const std::vector<Golden>& golden_cases_with_ranks(Precision precision) { return listed(precision, true); }

const Golden* find_golden(const Case& spec) {
  Case wanted = spec;
  wanted.set(Key::feed, {});
  if (wanted.settings().data_parallel() && !build_graph(wanted).has_op_that(&OpTraits::mixes_examples))
    wanted.set(Key::ranks, {});
  for (const Golden& golden : listed(spec.settings().precision, wanted.settings().data_parallel())) {
    Case known = golden.spec;
    known.set(Key::precision, spec.get(Key::precision));
    if (known == wanted) return &golden;
  }
  return nullptr;
}

Golden golden_for(const Case& spec, const Graph& graph) {
  Golden golden = *find_golden(spec);
  if (graph.settings.feed != Feed::device && graph.has_op_that(&OpTraits::depends_on_place))
    golden.fingerprint.loss_after.reset();
  return golden;
}

Agreement judge(const Golden& golden, Precision precision, const Work& work, const Fingerprint& found) {
  const Fingerprint& expected = golden.fingerprint;
  const GoldenTolerances limits = tolerances(precision).golden;
  Agreement result{.loss_error = relative_error(found.loss, expected.loss)};
  // Each test says what must hold, so that a NaN fails it.
  const auto expect = [&](bool holds, std::string_view name, double value, double wanted) {
    if (!holds) result.faults.push_back(fmt::format("{} is {:.12g}, not {:.12g}", name, value, wanted));
  };
  expect(work.params == golden.params, "params", work.params, golden.params);
  expect(work.step_flops == golden.step_flops, "step_flops", work.step_flops, golden.step_flops);
  expect(result.loss_error <= limits.loss.value_or(INFINITY), "loss", found.loss, expected.loss);
  if (found.checksum.empty() && !limits.loss)
    result.faults.push_back(
        fmt::format("there is no checksum, and nothing else verifies {}", name_of(precision)));
  if (!found.checksum.empty()) {
    result.checksum_distance = checksum_distance(found.checksum, expected.checksum);
    if (!(*result.checksum_distance <= limits.checksum)) {
      result.faults.push_back(fmt::format("the checksum is {:.2g} from the golden one, where {:g} is allowed",
                                          *result.checksum_distance, limits.checksum));
    }
  }
  if (!golden.spec.settings().training()) return result;

  const double norm = found.grad_norm.value_or(NAN);
  result.grad_norm_error = relative_error(norm, *expected.grad_norm);
  expect(result.grad_norm_error <= limits.grad_norm, "grad_norm", norm, *expected.grad_norm);

  const double drop = found.loss - found.loss_after.value_or(NAN);
  if (!expected.loss_after) {
    if (!std::isfinite(drop)) result.faults.emplace_back("loss_after is not finite");
    return result;
  }
  const double expected_drop = expected.loss - *expected.loss_after;
  result.drop_error = relative_error(drop, expected_drop);
  const double slack = limits.drop_slack / std::abs(expected_drop);
  const bool close =
      drop / expected_drop >= limits.least_drop - slack && drop / expected_drop <= limits.most_drop + slack;
  // MobileNet's drop is checked only in fp32.
  const bool exempt =
      golden.spec.model() == "mobilenet" && precision != Precision::fp32 && std::isfinite(drop);
  expect(close || exempt, "the drop in loss", drop, expected_drop);
  return result;
}

}  // namespace dnnsweep
