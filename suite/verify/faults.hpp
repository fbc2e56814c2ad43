// Errors beyond a tolerance, with the node that they point to.
#pragma once

#include <ostream>
#include <set>

#include "suite/verify/reference.hpp"

namespace dnnsweep::verify {

struct Fault {
  enum class Stage { output, gradient, other };

  std::string text;
  Stage stage = Stage::other;
  TensorId tensor{};  // the output, or the parameter whose gradient is wrong

  friend std::ostream& operator<<(std::ostream& out, const Fault& fault) { return out << fault.text; }
};

/// The first is the most telling: outputs are checked in the order of the nodes, and then gradients in
/// reverse.
struct Faults : std::vector<Fault> {
  /// Adds a fault unless the error is within `tolerance` times `scale`.
  void expect_small(const Fault& fault, double error, double scale, double tolerance);
  /// Of the whole tensor, and of its worst element.
  void expect_output(const Graph& graph, TensorId id, const Values& seen, const Values& expected,
                     double tolerance);
  /// `gradient_norm` is that of all parameters.
  void expect_gradient(const Graph& graph, TensorId id, const Values& seen, const Values& expected,
                       double gradient_norm, double tolerance);
};

double dot(const Values& a, const Values& b);
double norm(const Values& values);
/// a + factor * b. Throws CaseError if a worker gave the wrong number of values.
Values plus(Values a, double factor, const Values& b);

/// A gradient far below the others is what remains of terms that cancel, and carries their rounding.
double gradient_scale(const Values& gradient, double gradient_norm);

/// A wrong output points to its own node. A wrong gradient or loss may come from several, of which those with
/// an op that has passed before, and is among the `trusted`, are the least likely.
std::string blame(const Graph& graph, const Fault& fault, const std::set<std::string_view>& trusted = {});

}  // namespace dnnsweep::verify
