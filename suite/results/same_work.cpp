#include "suite/results/same_work.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "suite/io/words.hpp"
#include "suite/results/platform_key.hpp"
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
  if (!have_close_fingerprints(from.precision, to.precision)) {
    check.counts_only = true;
    if (is_zeros(candidate.checksum)) check.notes.emplace_back("a checksum of zeros");
    if (is_zeros(baseline.checksum))
      check.notes.push_back(fmt::format("a checksum of zeros in {}", baseline_name));
    check.mismatch = !check.notes.empty();
    return check;
  }
  if (from.seed != to.seed) return check;

  record("loss", &Row::loss, differ(baseline.loss, candidate.loss, limits.loss));
  check.lacks_checksum = baseline.checksum.empty() || candidate.checksum.empty();
  if (const double distance = checksum_distance(baseline.checksum, candidate.checksum);
      !check.lacks_checksum && !(distance <= limits.checksum)) {
    check.mismatch = true;
    check.notes.push_back(fmt::format("checksum {:.2g} apart from that in {}, where {:g} is allowed",
                                      distance, baseline_name, limits.checksum));
  }
  record("grad_norm", &Row::grad_norm,
         differ_by_factor(baseline.grad_norm, candidate.grad_norm, limits.grad_norm_factor),
         differ(baseline.grad_norm, candidate.grad_norm, golden.grad_norm));
  if (from.optimizer != to.optimizer || from.learning_rate != to.learning_rate) return check;
  record("loss_after", &Row::loss_after,
         fails_to_learn(baseline, candidate, limits) || fails_to_learn(candidate, baseline, limits),
         differ(drop_of(baseline), drop_of(candidate), 1 - golden.least_drop,
                tolerances(Precision::fp32).golden.drop_slack));
  return check;
}

std::vector<std::string> mismatches_with(const Row& row, std::span<const Row> earlier) {
  std::vector<std::string> sentences;
  for (const Row& other : earlier) {
    if (other.id != row.id || other.status != Status::ok || row.status != Status::ok) continue;
    const WorkCheck check = check_work(other, row, other.backend);
    if (!check.mismatch) continue;
    sentences.push_back(fmt::format("{} and {} did not compute the same result for {}: {}",
                                    platform_of(row).name(), platform_of(other).name(), row.id,
                                    fmt::join(check.notes, "; ")));
  }
  return sentences;
}

}  // namespace dnnsweep
