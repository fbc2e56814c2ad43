#include "suite/verify/op_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "models/graph/builder.hpp"
#include "models/graph/seeded.hpp"

namespace dnnsweep::verify {
namespace {

/// Relative errors. Those of the reduced precisions are about ten times their rounding error.
struct Tolerance {
  double value = 0;
  double gradient = 0;
};

Tolerance tolerance_of(const Graph& graph) {
  const bool branching = graph.has_op_that(&OpTraits::branches);
  switch (graph.settings.precision) {
    case Precision::fp32:
      return {2e-5, 1e-4};
    case Precision::bf16:
      return {3e-2, branching ? 0.25 : 8e-2};
    case Precision::tf32:
    case Precision::fp16:
      return {5e-3, branching ? 0.15 : 1.5e-2};
    case Precision::int8:
    case Precision::fp8:
    case Precision::w8a16:
    case Precision::w4a16:
      throw std::logic_error("the op table is for float precisions");
  }
  unknown_value(graph.settings.precision);
}

void expect_totals(Faults& faults, const std::string& of, const Totals& seen, const Totals& expected,
                   Tolerance tolerance) {
  faults.expect_small({"loss" + of}, seen.loss - expected.loss, expected.loss, tolerance.value);
  faults.expect_small({"gradient norm" + of}, seen.gradient_norm - expected.gradient_norm,
                      expected.gradient_norm, tolerance.gradient);
  const double drop = std::abs(expected.loss - expected.second_loss);
  faults.expect_small({"loss of step 2" + of}, seen.second_loss - expected.second_loss,
                      expected.loss + drop * tolerance.gradient / tolerance.value, tolerance.value);
}

/// The checksum is optional.
void expect_checksum(Faults& faults, const char* what, const Checksum& seen, const Checksum& expected,
                     double tolerance) {
  if (!seen.empty()) faults.expect_small({what}, checksum_distance(seen, expected), 1, tolerance);
}

/// The checksum by its definition.
Checksum checksum_of(const Graph& graph, const std::map<TensorId, Values>& outputs) {
  Checksum sums(16);
  std::uint64_t i = 0;
  for (const Node& node : graph.nodes) {
    const Loss* loss = as_loss(node.op);
    if (!loss) continue;
    for (const double logit : outputs.at(loss->input)) {
      sums[i % 16] += seeded_bits(graph.settings.seed, 0x100000000, i) < 0x800000 ? logit : -logit;
      ++i;
    }
  }
  return sums;
}

/// Along a direction of random signs, the expected square of the slope's error is that of the whole
/// gradient's.
Values random_signs(std::size_t size, std::uint64_t stream) {
  Values signs(size);
  for (std::size_t i = 0; i < size; ++i) signs[i] = seeded_bits(7, stream, i) % 2 == 0 ? 1 : -1;
  return signs;
}

/// The published formula of an optimizer, for one value.
struct TrainedValue {
  double weight = 0;
  double velocity = 0;
  double square = 0;

  void update(const Settings& settings, double g, int step) {
    const double rate = settings.learning_rate;
    if (settings.optimizer == Optimizer::sgd) {
      weight -= rate * g;
    } else if (settings.optimizer == Optimizer::momentum) {
      velocity = 0.9 * velocity + g;
      weight -= rate * velocity;
    } else if (settings.optimizer == Optimizer::rmsprop) {
      square = 0.9 * (step == 1 ? 1 : square) + 0.1 * g * g;
      velocity = 0.9 * velocity + rate * g / std::sqrt(square + 1);
      weight -= velocity;
    } else {
      velocity = 0.9 * velocity + 0.1 * g;
      square = 0.999 * square + 0.001 * g * g;
      weight -= rate * velocity / (1 - std::pow(0.9, step)) /
                (std::sqrt(square / (1 - std::pow(0.999, step))) + 1e-8);
    }
  }
};

}  // namespace

Faults check_against_reference(const Graph& graph, const Observation& seen) {
  Faults faults;
  Reference reference(graph);
  const Tolerance tolerance = tolerance_of(graph);
  for (const auto& [id, values] : seen.outputs)
    faults.expect_output(graph, id, values, reference[id], tolerance.value);
  const double loss = reference.loss();
  faults.expect_small({"loss"}, seen.totals.loss - loss, loss, tolerance.value);
  if (seen.outputs.empty()) {
    expect_checksum(faults, "checksum", seen.totals.checksum, checksum_of(graph, reference.values()),
                    3 * tolerance.value);
    return faults;
  }
  // One direction can show three times the typical error. Only in fp32 is that still within the tolerance.
  const double allowed = tolerance.gradient * (graph.settings.precision == Precision::fp32 ? 1 : 3);
  for (const auto& [id, gradient] : seen.gradients | std::views::reverse) {
    for (std::uint64_t stream = 0; stream < 3; ++stream) {
      const Values direction = random_signs(graph[id].size(), stream);
      faults.expect_small({"gradient of " + graph[id].name, Fault::Stage::gradient, id},
                          dot(gradient, direction) - reference.slope(id, direction),
                          gradient_scale(gradient, seen.totals.gradient_norm), allowed);
    }
  }
  reference.replace(seen.updated);
  faults.expect_small({"loss of step 2"}, seen.totals.second_loss - reference.loss(), loss, tolerance.value);
  return faults;
}

Faults check_against_baseline(const Graph& graph, const Observation& seen, const Observation& baseline) {
  Faults faults;
  const Tolerance tolerance = tolerance_of(graph);
  for (const auto& [id, values] : baseline.outputs)
    faults.expect_output(graph, id, seen.outputs.at(id), values, tolerance.value);
  for (const auto& [id, gradient] : baseline.gradients | std::views::reverse)
    faults.expect_gradient(graph, id, seen.gradients.at(id), gradient, baseline.totals.gradient_norm,
                           tolerance.gradient);
  expect_totals(faults, "", seen.totals, baseline.totals, tolerance);
  return faults;
}

Faults check_consistency(const Graph& graph, const Observation& seen) {
  Faults faults;
  if (seen.outputs.empty()) return faults;
  const Tolerance tolerance = tolerance_of(graph);
  expect_totals(faults, " without inspection", seen.uninspected, seen.totals, tolerance);
  const Checksum checksum = checksum_of(graph, seen.outputs);
  expect_checksum(faults, "checksum", seen.totals.checksum, checksum, tolerance.value);
  expect_checksum(faults, "checksum without inspection", seen.uninspected.checksum, checksum,
                  tolerance.value);
  const double rate = graph.settings.learning_rate;
  double squares = 0;
  for (const auto& [id, gradient] : seen.gradients) {
    squares += dot(gradient, gradient);
    const Values expected = plus(seeded_values(graph, id), -rate, gradient);
    const double rounding = 1e-7 * norm(expected) / tolerance.gradient;
    faults.expect_small({"update of " + graph[id].name}, norm(plus(seen.updated.at(id), -1, expected)),
                        rate * gradient_scale(gradient, seen.totals.gradient_norm) + rounding,
                        tolerance.gradient);
  }
  faults.expect_small({"gradient norm against the gradients read"},
                      seen.totals.gradient_norm - std::sqrt(squares), std::sqrt(squares), tolerance.value);
  return faults;
}

Faults check_optimizer(Worker& worker, Optimizer optimizer, Precision precision) {
  const Settings settings{Mode::train, precision, optimizer, 0.02};
  constexpr int steps = 40;
  Builder b(settings);
  const TensorId x = b.seeded("input", Role::input, {6, 17}, {.scale = 3});
  b.softmax_loss(b.dense(b.add(Gelu{{b.dense(x, 9)}}), 5));
  const Graph graph = b.finish();
  Faults faults;

  std::map<TensorId, std::vector<TrainedValue>> trained;
  for (const TensorId id : graph.parameters()) {
    for (const double weight : seeded_values(graph, id)) trained[id].push_back({weight});
  }
  worker.load(graph, {.inspect = true});
  for (int step = 1; step <= steps; ++step) {
    worker.gradient_norm();
    for (auto& [id, values] : trained) {
      const Values gradient = read_tensor(worker, id, Part::gradient);
      for (std::size_t i = 0; i < values.size(); ++i) values[i].update(settings, gradient.at(i), step);
    }
    worker.run(1);
  }
  const auto expect_trained = [&](const char* how) {
    for (const auto& [id, values] : trained) {
      Values expected;
      std::ranges::transform(values, std::back_inserter(expected), &TrainedValue::weight);
      faults.expect_small({fmt::format("{} after {}", graph[id].name, how)},
                          norm(plus(read_tensor(worker, id, Part::value), -1, expected)),
                          norm(plus(seeded_values(graph, id), -1, expected)), tolerance_of(graph).gradient);
    }
  };
  expect_trained("single steps");
  worker.load(graph, {.inspect = true});
  worker.run(steps);
  expect_trained("one run of many steps");
  return faults;
}

}  // namespace dnnsweep::verify
