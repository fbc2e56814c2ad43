#include "suite/compare/operations.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace dnnsweep {
namespace {

/// Work that belongs to no node is known by its kernel, except for the one update.
std::tuple<std::string_view, Direction, std::string_view> key_of(const Operation& operation) {
  const bool by_kernel = operation.node.empty() && operation.direction != Direction::update;
  return {operation.node, operation.direction, by_kernel ? operation.kernel : std::string_view()};
}

bool is_notable(const OperationChange& change, double threshold, double step_ms) {
  if (!change.baseline || !change.candidate || change.baseline->kernel != change.candidate->kernel)
    return true;
  const double shorter_ms = std::min(change.baseline->time_ms, change.candidate->time_ms);
  return std::abs(change.loss_ms()) > std::max(threshold * shorter_ms, step_ms / 1000);
}

}  // namespace

std::vector<OperationChange> changed_operations(std::span<const Pair> pairs, double threshold) {
  std::vector<OperationChange> changes;
  for (const Pair& pair : pairs) {
    if (pair.baseline.empty() || pair.candidate.empty()) continue;
    const Profile& baseline = *pair.baseline.back().profile;
    std::map<decltype(key_of({})), OperationChange> joined;
    const auto entry = [&](const Operation& each) {
      return &joined.try_emplace(key_of(each), &pair).first->second;
    };
    for (const Operation& each : baseline.operations) entry(each)->baseline = &each;
    for (const Operation& each : pair.candidate.back().profile->operations) entry(each)->candidate = &each;
    for (const auto& [key, change] : joined) {
      if (is_notable(change, threshold, baseline.step_ms)) changes.push_back(change);
    }
  }
  std::ranges::stable_sort(changes, std::greater(), &OperationChange::loss_ms);
  return changes;
}

}  // namespace dnnsweep
