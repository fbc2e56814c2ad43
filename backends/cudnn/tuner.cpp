#include "backends/cudnn/tuner.hpp"

#include <fmt/format.h>

#include <numeric>
#include <sstream>

#include "backends/cudnn/kernels/seed.hpp"
#include "backends/worker/protocol.hpp"

namespace dnnsweep::cudnn {
namespace {

// Eight candidates are timed, or fewer where they must be compiled first.
constexpr int trial_budget = 8;
constexpr int cost_of_compiling = 4;

/// Some engines ask for tens of gigabytes, which would fail a case that fits the card.
Index workspace_limit(const Problem& problem) {
  return (Index{1} << 30) + 2 * std::reduce(problem.operand_bytes.begin(), problem.operand_bytes.end());
}

}  // namespace

Tuner::Tuner(Device& device, Type type, const std::string& choices) : device_(device), type_(type) {
  std::istringstream words(choices);
  if (choices.starts_with("variants ")) words >> variants_ >> variants_;
  std::string key;
  for (std::size_t rank = 0; words >> key >> rank;) ranks_[key] = rank;
}

std::string Tuner::choices() const {
  std::string words = variants_.empty() ? "" : "variants " + variants_;
  for (const auto& [key, rank] : ranks_) words += fmt::format("{}{} {}", words.empty() ? "" : " ", key, rank);
  return words;
}

std::optional<Plan> Tuner::choose(const Problem& problem,
                                  const std::function<std::vector<Candidate>()>& list) {
  refusal_ = "the library offers no kernel";
  const auto [entry, is_new] = plans_.try_emplace(problem.key);
  std::optional<Plan>& plan = entry->second;
  if (!is_new) return plan;

  std::vector<Candidate> candidates;
  attempt([&] { candidates = list(); });
  if (const auto kept = ranks_.find(problem.key); kept != ranks_.end() && kept->second < candidates.size()) {
    if (attempt([&] { plan = candidates[kept->second].build(); })) return plan;
  }
  const std::vector<Ranked> plans = build_best(problem, candidates);
  if (!plans.empty()) plan = plans.size() == 1 ? plans[0].plan : fastest(problem, plans);
  return plan;
}

bool Tuner::accepts(const Problem& problem, const std::vector<Plan>& plans) {
  const auto [entry, is_new] = accepted_.try_emplace(problem.key);
  if (!is_new) return entry->second;
  const std::vector<DeviceMemory> operands = random_operands(problem);
  return entry->second = attempt([&] {
           for (const Plan& plan : plans) {
             const DeviceMemory workspace = allocate_on(device_, plan.workspace_bytes);
             const Task work = plan.bind({operands.begin(), operands.end()}, workspace);
             work();
             device_.wait();
           }
         });
}

std::vector<Tuner::Ranked> Tuner::build_best(const Problem& problem,
                                             const std::vector<Candidate>& candidates) {
  std::vector<Ranked> plans;
  int budget = trial_budget;
  for (std::size_t rank = 0; rank < candidates.size(); ++rank) {
    const int cost = candidates[rank].compiles ? cost_of_compiling : 1;
    Plan plan;
    if (cost > budget || !attempt([&] { plan = candidates[rank].build(); })) continue;
    if (plan.workspace_bytes > workspace_limit(problem)) continue;
    plans.push_back({rank, std::move(plan)});
    budget -= cost;
  }
  return plans;
}

std::optional<Plan> Tuner::fastest(const Problem& problem, const std::vector<Ranked>& plans) {
  const std::vector<DeviceMemory> operands = random_operands(problem);
  std::optional<Plan> winner;
  double to_beat = INFINITY;
  for (const Ranked& each : plans) {
    attempt([&] {
      const DeviceMemory workspace = allocate_on(device_, each.plan.workspace_bytes);
      const double seconds =
          best_seconds(device_, each.plan.bind({operands.begin(), operands.end()}, workspace));
      if (seconds >= to_beat) return;
      to_beat = winning_ratio * seconds;
      winner = each.plan;
      ranks_[problem.key] = each.rank;
    });
  }
  if (!winner && out_of_memory_) throw CaseError(Status::out_of_memory, refusal_);
  return winner;
}

/// Fills the operands with random values, because zeros draw less power and run faster than real data.
std::vector<DeviceMemory> Tuner::random_operands(const Problem& problem) const {
  std::vector<DeviceMemory> operands;
  for (const Index bytes : problem.operand_bytes) {
    const DeviceMemory& memory =
        operands.emplace_back(bytes > 0 ? allocate_on(device_, bytes) : DeviceMemory());
    const FillSpec spec{.stream = std::ssize(operands)};
    if (bytes >= bytes_of(type_)) device_.start(Seed{{memory, type_}, bytes / bytes_of(type_), 0, spec});
  }
  return operands;
}

bool Tuner::attempt(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const CaseError& error) {
    refusal_ = error.what();
    out_of_memory_ = error.status == Status::out_of_memory;
  }
  device_.wait();  // throws after a device fault, which would fail every other candidate too
  return false;
}

}  // namespace dnnsweep::cudnn
