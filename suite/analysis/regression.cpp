#include "suite/analysis/regression.hpp"

#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>
#include <utility>

namespace dnnsweep::analysis {
namespace {

struct Term {
  std::string name;
  Eigen::VectorXd scores;
};

/// Nothing where the values do not vary by more than rounding.
template <class Measure>
std::optional<Eigen::VectorXd> z_scores(std::span<const Point> points, const Measure& measure) {
  Eigen::VectorXd values(std::ssize(points));
  for (Eigen::Index i = 0; i < values.size(); ++i) values[i] = measure(points[i]);
  const double mean = values.mean();
  values.array() -= mean;
  const double deviation = std::sqrt(values.squaredNorm() / static_cast<double>(values.size()));
  if (!std::isfinite(deviation) || deviation <= 1e-9 * std::abs(mean)) return std::nullopt;
  return values / deviation;
}

std::vector<Term> varying_terms(std::span<const Point> points) {
  std::vector<Term> terms;
  for (const Key key : all_keys) {
    if (!is_hyperparameter(key) && key != Key::batch && key != Key::optimizer) continue;
    if (!points.front().spec->has(key)) continue;
    if (choices(key).empty()) {
      auto scores = z_scores(points, [&](const Point& point) { return to_number(point.spec->get(key)); });
      if (scores) terms.push_back({std::string(name_of(key)), std::move(*scores)});
    }
    bool is_reference = true;
    for (const std::string_view word : choices(key)) {
      auto scores = z_scores(
          points, [&](const Point& point) { return point.spec->get(key) == Value(word) ? 1.0 : 0.0; });
      if (scores && !std::exchange(is_reference, false)) {
        terms.push_back({fmt::format("{}={}", name_of(key), word), std::move(*scores)});
      }
    }
  }
  return terms;
}

}  // namespace

std::optional<Fit> fit_weights(std::span<const Point> points) {
  if (points.empty()) return std::nullopt;
  const auto target = z_scores(points, [](const Point& point) { return point.value; });
  const std::vector<Term> terms = varying_terms(points);
  if (!target || terms.empty() || points.size() < terms.size() + 2) return std::nullopt;

  // Of z-scores, the normal equations are the correlations among the terms, and with the target.
  const auto cases = static_cast<double>(points.size());
  const Eigen::Index count = std::ssize(terms);
  Eigen::MatrixXd among(count, count);
  Eigen::VectorXd with_target(count);
  for (Eigen::Index i = 0; i < count; ++i) {
    with_target[i] = terms[i].scores.dot(*target) / cases;
    for (Eigen::Index j = 0; j < count; ++j) among(i, j) = terms[i].scores.dot(terms[j].scores) / cases;
  }
  const Eigen::LDLT<Eigen::MatrixXd> factors(among);
  if (factors.vectorD().minCoeff() < 1e-9) return std::nullopt;
  const Eigen::VectorXd weights = factors.solve(with_target);

  Fit fit{.weights = {}, .r_squared = weights.dot(with_target), .cases = points.size()};
  for (Eigen::Index i = 0; i < count; ++i) fit.weights.push_back({terms[i].name, weights[i]});
  std::ranges::stable_sort(fit.weights, std::greater(),
                           [](const Weight& each) { return std::abs(each.weight); });
  return fit;
}

}  // namespace dnnsweep::analysis
