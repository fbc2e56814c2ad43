#include "backends/cudnn/tuner.hpp"

#include <fmt/format.h>

#include <numeric>
#include <sstream>

#include "backends/cudnn/kernels/seed.hpp"
#include "backends/cudnn/precision.hpp"

namespace dnnsweep::cudnn {
namespace {

// Eight candidates are timed, or fewer where they must be compiled first.
constexpr int trial_budget = 8;
constexpr int cost_of_compiling = 4;
/// A later candidate must be faster by more than the noise of a short trial.
constexpr double winning_ratio = 0.98;
/// Plans hold memory on the host and on the card. A choice is small, so it outlives its plan.
constexpr std::size_t most_kept_problems = 4096;
/// Among a case's choices, it marks those that were made within_untimed_memory.
constexpr const char* lacked_memory_key = "lacked_memory";

/// Some engines ask for tens of gigabytes, which would fail a case that fits the card.
Index workspace_limit(const Problem& problem) {
  return (Index{1} << 30) + 2 * std::reduce(problem.operand_bytes.begin(), problem.operand_bytes.end());
}

}  // namespace

Tuner::Tuner(Device& device, TuningCache& cache, Precision precision, const LoadOptions& options)
    : device_(device), cache_(cache), precision_(precision) {
  if (cache.built.size() > most_kept_problems) cache.built.clear();
  for (const auto& [key, rank] : options.known_choices) cache.choices[key] = rank;
  std::istringstream words(options.choices);
  std::string key;
  for (std::int64_t rank = 0; words >> key >> rank;) earlier_choices_[key] = rank;
}

void Tuner::set_mode(Tuning mode) {
  mode_ = mode;
  choices_.clear();
  if (mode == Tuning::within_untimed_memory) choices_[lacked_memory_key] = 1;
}

bool Tuner::lacked_memory_before() const { return earlier_choices_.contains(lacked_memory_key); }

std::string Tuner::choices() const {
  std::string words;
  for (const auto& [key, rank] : choices_)
    words += fmt::format("{}{} {}", words.empty() ? "" : " ", key, rank);
  return words;
}

std::optional<Plan> Tuner::choose(const Problem& problem, const Candidates& list) {
  const std::string key = fmt::format("{}:{}", name_of(precision_), problem.key);
  std::optional<std::string>& known_refusal = cache_.built[key].refusal;
  refusal_ = known_refusal.value_or("the library offers no kernel");
  if (known_refusal) return {};

  out_of_memory_ = false;
  std::optional<Plan> plan = mode_ == Tuning::timed ? chosen(key, problem, list) : first(key, problem, list);
  if (!plan) {
    if (out_of_memory_) throw CaseError(Status::out_of_memory, refusal_);
    known_refusal = refusal_;
    return {};
  }
  if (mode_ == Tuning::within_untimed_memory && known_choice(key)) {
    // With the first candidate's workspace, the memory plan is exactly that of an untimed load.
    const Index allowed = plan->workspace_bytes;
    if (auto best = chosen(key, problem, list); best && best->workspace_bytes <= allowed)
      plan = std::move(best);
    plan->workspace_bytes = allowed;
  }
  if (mode_ != Tuning::untimed) choices_[key] = plan->rank;
  return plan;
}

std::optional<std::int64_t> Tuner::known_choice(const std::string& key) const {
  if (earlier_choices_.contains(key)) return earlier_choices_.at(key);
  if (cache_.choices.contains(key)) return cache_.choices.at(key);
  return {};
}

std::optional<Plan> Tuner::chosen(const std::string& key, const Problem& problem, const Candidates& list) {
  std::optional<Plan>& plan = cache_.built[key].chosen;
  const std::optional<std::int64_t> known = known_choice(key);
  if (plan && plan->rank == known) return plan;
  const std::vector<Candidate> candidates = listed(list);
  plan = known ? build(problem, candidates, *known) : std::nullopt;
  if (plan) return plan;
  plan = fastest(problem, candidates);
  if (plan) cache_.choices[key] = new_choices_[key] = plan->rank;
  earlier_choices_.erase(key);
  return plan;
}

std::optional<Plan> Tuner::first(const std::string& key, const Problem& problem, const Candidates& list) {
  std::optional<Plan>& plan = cache_.built[key].first;
  if (plan) return plan;
  const std::vector<Candidate> candidates = listed(list);
  for (std::int64_t rank = 0; !plan && rank < std::ssize(candidates); ++rank) {
    plan = build(problem, candidates, rank);
    if (plan && problem.needs_trial && !fastest(problem, {candidates[rank]})) plan.reset();
  }
  return plan;
}

std::vector<Candidate> Tuner::listed(const Candidates& list) {
  std::vector<Candidate> candidates;
  attempt([&] { candidates = list(); });
  return candidates;
}

std::optional<Plan> Tuner::build(const Problem& problem, const std::vector<Candidate>& candidates,
                                 std::int64_t rank) {
  Plan plan;
  if (rank < 0 || rank >= std::ssize(candidates) || !attempt([&] { plan = candidates[rank].build(); }))
    return {};
  if (plan.workspace_bytes > workspace_limit(problem)) return {};
  plan.rank = rank;
  return plan;
}

std::optional<Plan> Tuner::fastest(const Problem& problem, const std::vector<Candidate>& candidates) {
  std::vector<Plan> plans;
  int budget = trial_budget;
  for (std::int64_t rank = 0; rank < std::ssize(candidates); ++rank) {
    const int cost = candidates[rank].compiles ? cost_of_compiling : 1;
    std::optional<Plan> plan = cost <= budget ? build(problem, candidates, rank) : std::nullopt;
    if (!plan) continue;
    plans.push_back(std::move(*plan));
    budget -= cost;
  }
  if (plans.empty()) return {};
  if (plans.size() == 1 && !problem.needs_trial) return plans[0];

  const std::vector<DeviceMemory> operands = random_operands(problem);
  std::optional<Plan> winner;
  double to_beat = INFINITY;
  for (const Plan& plan : plans) {
    attempt([&] {
      const DeviceMemory workspace = allocate_on(device_, plan.workspace_bytes);
      const double seconds =
          best_seconds(device_, plan.bind({operands.begin(), operands.end()}, workspace), to_beat);
      if (seconds >= to_beat) return;
      to_beat = winning_ratio * seconds;
      winner = plan;
    });
  }
  return winner;
}

/// Fills the operands with random values, because zeros draw less power and run faster than real data.
std::vector<DeviceMemory> Tuner::random_operands(const Problem& problem) const {
  const Type type = arithmetic_of(precision_).type;
  std::vector<DeviceMemory> operands;
  for (const Index bytes : problem.operand_bytes) {
    const DeviceMemory& memory =
        operands.emplace_back(bytes > 0 ? allocate_on(device_, bytes) : DeviceMemory());
    const FillSpec spec{.stream = std::ssize(operands)};
    if (bytes >= bytes_of(type)) device_.start(Seed{{memory, type}, bytes / bytes_of(type), 0, spec});
  }
  if (problem.prepare) problem.prepare({operands.begin(), operands.end()});
  return operands;
}

bool Tuner::attempt(const std::function<void()>& action) {
  try {
    action();
    return true;
  } catch (const CaseError& error) {
    refusal_ = error.what();
    out_of_memory_ |= error.status == Status::out_of_memory;
  }
  device_.wait();  // throws after a device fault, which would fail every other candidate too
  return false;
}

}  // namespace dnnsweep::cudnn
