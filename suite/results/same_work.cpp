#include "suite/results/same_work.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "models/family.hpp"
#include "models/graph/work.hpp"
#include "suite/results/tolerances.hpp"

namespace dnnsweep {
namespace {

using Number = std::optional<double>;

bool counts_differ(std::optional<std::int64_t> a, std::optional<std::int64_t> b) { return a && b && a != b; }

bool differ(Number a, Number b, double relative, double absolute = 0) {
  return a && b && std::abs(*a - *b) > relative * std::max(std::abs(*a), std::abs(*b)) + absolute;
}

bool differ_by_factor(Number a, Number b, double factor) {
  return a && b && std::max(*a, *b) > factor * std::min(*a, *b);
}

bool is_zeros(const Checksum& checksum) {
  return !checksum.empty() && std::ranges::count(checksum, 0.0) == std::ssize(checksum);
}

Number drop_of(const Row& row) {
  return row.loss && row.loss_after ? std::optional(*row.loss - *row.loss_after) : std::nullopt;
}

/// Whether the loss of `a` does not drop, although that of `b` clearly does.
bool fails_to_learn(const Row& a, const Row& b, const PairTolerances& limits) {
  return drop_of(a) && drop_of(b) && drop_of(a) <= limits.no_drop * *a.loss &&
         drop_of(b) > limits.clear_drop * *b.loss;
}

/// Whether `test` is true of the row's graph, or the graph is a user's file that has not been read.
bool graph_may(const Row& row, bool (*test)(const Graph&)) {
  try {
    return test(build_graph(row.spec));
  } catch (const ModelError&) {
    return true;
  }
}

/// Files of earlier releases lack the count.
bool is_too_deep(const Row& row) {
  if (!is_quantised(row.spec.settings().precision)) return false;
  if (row.quantised_layers) return *row.quantised_layers > max_verified_layers;
  return graph_may(row, [](const Graph& g) { return std::ssize(quantised_layers(g)) > max_verified_layers; });
}

bool may_depend_on_place(const Row& row) {
  return graph_may(row, [](const Graph& g) { return g.has_op_that(&OpTraits::depends_on_place); });
}

/// Whether the later steps have their examples in the same order, by which a mixture chooses their experts.
bool feed_alike(const Settings& a, const Settings& b) {
  if (a.feed == Feed::device || b.feed == Feed::device) return a.feed == b.feed;
  return a.rank_count() == b.rank_count();
}

bool same_model(const Case& a, const Case& b) {
  return a.model() == b.model() && std::ranges::all_of(all_keys, [&](Key key) {
           return !is_hyperparameter(key) || a.get(key) == b.get(key);
         });
}

}  // namespace

WorkCheck check_work(const Row& baseline, const Row& candidate, std::string_view baseline_name) {
  WorkCheck check;
  if (baseline.id != candidate.id && !same_model(baseline.spec, candidate.spec)) return check;
  const auto record = [&](std::string_view column, auto member, bool mismatch, bool notable = false) {
    if (!mismatch && !notable) return;
    check.mismatch |= mismatch;
    check.notes.push_back(fmt::format("{} {} against {} in {}", column, *(candidate.*member),
                                      *(baseline.*member), baseline_name));
  };
  const Settings& from = baseline.spec.settings();
  const Settings& to = candidate.spec.settings();
  const auto [golden, limits] = tolerances(from.precision, to.precision);

  record("params", &Row::params, counts_differ(baseline.params, candidate.params));
  if (baseline.spec[Key::batch] != candidate.spec[Key::batch] || from.mode != to.mode) return check;
  record("step_flops", &Row::step_flops, counts_differ(baseline.step_flops, candidate.step_flops));
  if (from.seed != to.seed) return check;

  record("loss", &Row::loss, limits.loss && differ(baseline.loss, candidate.loss, *limits.loss));
  const bool quantised = is_quantised_pair(from.precision, to.precision);
  check.unverified = baseline.checksum.empty() || candidate.checksum.empty() ||
                     (quantised && (is_too_deep(baseline) || is_too_deep(candidate)));
  if (quantised && is_zeros(baseline.checksum) != is_zeros(candidate.checksum)) {
    check.mismatch = true;
    check.notes.push_back(is_zeros(candidate.checksum)
                              ? "a checksum of zeros"
                              : fmt::format("a checksum of zeros in {}", baseline_name));
  } else if (const double distance = checksum_distance(baseline.checksum, candidate.checksum);
             !check.unverified && !(distance <= limits.checksum)) {
    check.mismatch = true;
    check.notes.push_back(fmt::format("checksum {:.2g} apart from that in {}, where {:g} is allowed",
                                      distance, baseline_name, limits.checksum));
  } else if (!check.unverified && distance > tolerances(Precision::bf16).pair.checksum) {
    check.notes.push_back(fmt::format("checksum {:.2g} apart from that in {}, which quantising may explain",
                                      distance, baseline_name));
  }
  record("grad_norm", &Row::grad_norm,
         differ_by_factor(baseline.grad_norm, candidate.grad_norm, limits.grad_norm_factor),
         differ(baseline.grad_norm, candidate.grad_norm, golden.grad_norm));
  if (from.optimizer != to.optimizer || from.learning_rate != to.learning_rate) return check;
  if (!feed_alike(from, to) && may_depend_on_place(baseline)) return check;
  record("loss_after", &Row::loss_after,
         fails_to_learn(baseline, candidate, limits) || fails_to_learn(candidate, baseline, limits),
         differ(drop_of(baseline), drop_of(candidate), 1 - golden.least_drop,
                tolerances(Precision::fp32).golden.drop_slack));
  return check;
}

std::string why_unverified() {
  return fmt::format(
      "a side has no checksum, or has over {} quantised layers, so a wrong result may go unseen",
      max_verified_layers);
}

}  // namespace dnnsweep
