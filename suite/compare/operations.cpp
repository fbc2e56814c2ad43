#include "suite/compare/operations.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "suite/io/input_error.hpp"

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

std::vector<ProfilePair> join_profiles(std::span<const InputFile> files, const Selection& selection) {
  // A row with only its case and its platform stands for each profile.
  std::vector<InputFile> stubs;
  std::map<const Row*, const Profile*> profiles{{nullptr, nullptr}};
  for (const InputFile& file : files) {
    if (!file.rows.empty()) throw InputError(file.name + ": results cannot be compared with profiles");
    std::vector<Row>& rows = stubs.emplace_back(file.name, std::vector<Row>(file.profiles.size())).rows;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Profile& profile = *(profiles[&rows[i]] = &file.profiles[i]);
      rows[i].spec = profile.spec;
      rows[i].id = profile.spec.id();
      rows[i].backend = profile.backend;
      rows[i].device = profile.device;
      rows[i].threads = profile.threads;
      rows[i].run_id = std::to_string(profiles.size());
    }
  }
  std::vector<ProfilePair> pairs;
  for (const Pair& pair : select_and_join(stubs, selection)) {
    pairs.push_back({pair.row().id, pair.platform, pair.short_name(), profiles.at(last_timed(pair.baseline)),
                     profiles.at(last_timed(pair.candidate))});
  }
  if (std::ranges::none_of(pairs, [](const ProfilePair& pair) { return pair.baseline && pair.candidate; }))
    throw InputError("the profiles have no case in common; --ignore KEY joins across a key");
  return pairs;
}

std::vector<OperationChange> changed_operations(std::span<const ProfilePair> pairs, double threshold) {
  std::vector<OperationChange> changes;
  for (const ProfilePair& pair : pairs) {
    if (!pair.baseline || !pair.candidate) continue;
    std::map<decltype(key_of({})), OperationChange> joined;
    const auto entry = [&](const Operation& each) {
      return &joined.try_emplace(key_of(each), &pair).first->second;
    };
    for (const Operation& each : pair.baseline->operations) entry(each)->baseline = &each;
    for (const Operation& each : pair.candidate->operations) entry(each)->candidate = &each;
    for (const auto& [key, change] : joined) {
      if (is_notable(change, threshold, pair.baseline->step_ms)) changes.push_back(change);
    }
  }
  std::ranges::stable_sort(changes, std::greater(), &OperationChange::loss_ms);
  return changes;
}

}  // namespace dnnsweep
