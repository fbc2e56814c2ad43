#include "suite/verify/faults.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/worker/protocol.hpp"
#include "suite/io/add_once.hpp"

namespace dnnsweep::verify {
namespace {

double peak(const Values& values) {
  return std::abs(std::ranges::max(values, {}, [](double x) { return std::abs(x); }));
}

/// The tensor, and its element with the largest error.
std::string describe(const Tensor& tensor, const Values& expected, const Values& error) {
  const auto worst =
      std::ranges::max_element(error, {}, [](double x) { return std::abs(x); }) - error.begin();
  return fmt::format("{} {} (element {} is {:.4g}, not {:.4g})", tensor.name, tensor.shape, worst,
                     expected[worst] + error[worst], expected[worst]);
}

void require_same_size(const Values& a, const Values& b) {
  if (a.size() != b.size())
    throw CaseError(Status::failed,
                    fmt::format("a tensor was read with {} values, not {}", a.size(), b.size()));
}

}  // namespace

double dot(const Values& a, const Values& b) {
  require_same_size(a, b);
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

double norm(const Values& values) { return std::sqrt(dot(values, values)); }

Values plus(Values a, double factor, const Values& b) {
  require_same_size(a, b);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

double gradient_scale(const Values& gradient, double gradient_norm) {
  return std::max(norm(gradient), 0.03 * gradient_norm);
}

void Faults::expect_small(const Fault& fault, double error, double scale, double tolerance) {
  if (std::abs(error) <= tolerance * scale) return;
  emplace_back(fault).text +=
      fmt::format(": relative error {:.2e}, above {:.1e}", std::abs(error) / scale, tolerance);
}

void Faults::expect_output(const Graph& graph, TensorId id, const Values& seen, const Values& expected,
                           double tolerance) {
  const Values error = plus(seen, -1, expected);
  const std::string what = describe(graph[id], expected, error);
  expect_small({what, Fault::Stage::output, id}, norm(error), norm(expected), tolerance);
  expect_small({what + ", at that element", Fault::Stage::output, id}, peak(error), peak(expected),
               3 * tolerance);
}

void Faults::expect_gradient(const Graph& graph, TensorId id, const Values& seen, const Values& expected,
                             double gradient_norm, double tolerance) {
  const Values error = plus(seen, -1, expected);
  expect_small({"gradient of " + describe(graph[id], expected, error), Fault::Stage::gradient, id},
               norm(error), gradient_scale(expected, gradient_norm), tolerance);
}

std::string blame(const Graph& graph, const Fault& fault, const std::set<std::string_view>& trusted) {
  auto first = graph.nodes.begin();
  if (fault.stage == Fault::Stage::output) {
    first = std::ranges::find(graph.nodes, fault.tensor, &Node::output);
    return fmt::format("{} (forward)", op_name(first->op));
  }
  if (fault.stage == Fault::Stage::gradient)
    first = std::ranges::find_if(graph.nodes, [&](const Node& node) {
      return std::ranges::count(operands(node.op), fault.tensor) != 0;
    });
  std::vector<std::string_view> suspects;
  for (auto node = first; node != graph.nodes.end(); ++node) {
    const std::string_view op = op_name(node->op);
    if (!trusted.contains(op)) add_once(suspects, op);
    // The next node with a parameter of its own had the right gradient, so those after it are right.
    const auto is_parameter = [&](TensorId id) { return graph[id].role == Role::parameter; };
    if (fault.stage == Fault::Stage::gradient && node != first &&
        std::ranges::any_of(operands(node->op), is_parameter))
      break;
  }
  if (suspects.empty() && fault.stage == Fault::Stage::other) return blame(graph, fault);
  if (suspects.empty()) suspects.push_back(op_name(first->op));
  return fmt::format("{}{}", fmt::join(suspects, " or "),
                     fault.stage == Fault::Stage::gradient ? " (backward)" : "");
}

}  // namespace dnnsweep::verify
