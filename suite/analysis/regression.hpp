// How much each hyperparameter matters: least squares on z-scored values.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "models/case.hpp"

namespace dnnsweep::analysis {

struct Point {
  const Case* spec = nullptr;
  double value = 0;
};

struct Weight {
  std::string term;  // a key such as `batch`, or one choice of a key such as `cell=gru`
  double weight = 0;
};

struct Fit {
  std::vector<Weight> weights;  // the largest in magnitude first
  double r_squared = 0;
  std::size_t cases = 0;
};

/// Regresses the values on the hyperparameters, the batch and the optimizer, as far as those vary. A choice
/// or a boolean gives a dummy variable for each value but its first. There is no fit where the weights are
/// not determined: nothing varies, terms are collinear, or the cases are too few to leave a residual.
std::optional<Fit> fit_weights(std::span<const Point> points);

}  // namespace dnnsweep::analysis
