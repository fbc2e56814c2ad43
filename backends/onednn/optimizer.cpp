#include "backends/onednn/optimizer.hpp"

#include <fmt/format.h>

#include <numeric>

#include "backends/onednn/lowering.hpp"

namespace dnnsweep::onednn {
namespace {

/// Calls visit(weights, range) for this thread's share of each parameter.
template <class Visit>
void for_shares(const std::vector<Weights>& parameters, Thread thread, const Visit& visit) {
  for (const Weights& weights : parameters) visit(weights, thread.share(weights.count(), line_floats));
}

template <Optimizer optimizer, class T>
void update(const Weights& weights, Range range, UpdateRates rates, float unscale) {
  auto* master = weights.master.data<float>();
  const auto* gradient = weights.gradient.data<float>();
  auto* velocity = weights.velocity.data<float>();
  auto* square = weights.square.data<float>();
  T* rounded = weights.rounded.data<T>();
  specialised(!std::is_same_v<T, float> && rounded, [=](auto rounding) {
#pragma omp simd
    for (std::int64_t i = range.begin; i < range.end; ++i) {
      master[i] = updated<optimizer>(master[i], unscale * gradient[i], velocity, square, i, rates);
      if (rounding) store(rounded[i], master[i]);
    }
  });
}

}  // namespace

void Updates::add(std::span<const Weights> parameters) {
  for (Weights weights : parameters) {
    emit_state(weights);
    waiting_.push_back(weights);
    waiting_count_ += weights.count();
  }
  constexpr std::int64_t worth_a_pass = 32768;
  if (waiting_count_ >= worth_a_pass) flush();
}

void Updates::flush() {
  if (waiting_.empty()) return;
  emit_squares();
  switch (cpu_.settings().optimizer) {
    case Optimizer::rmsprop:
      emit_update<Optimizer::rmsprop>();
      break;
    case Optimizer::sgd:
      emit_update<Optimizer::sgd>();
      break;
    case Optimizer::momentum:
      emit_update<Optimizer::momentum>();
      break;
    case Optimizer::adam:
      emit_update<Optimizer::adam>();
  }
  waiting_.clear();
  waiting_count_ = 0;
}

void Updates::begin_step() {
  rates_ =
      update_rates(cpu_.settings().optimizer, cpu_.settings().learning_rate, static_cast<double>(++steps_));
}

double Updates::take_gradient_norm() {
  const double total = std::accumulate(squares_.begin(), squares_.end(), 0.0);
  std::ranges::fill(squares_, 0);
  return std::sqrt(total) / cpu_.loss_scale();
}

void Updates::emit_state(Weights& weights) {
  const auto filled = [&](float value) {
    const Buffer state = cpu_.allocate_floats(weights.count());
    cpu_.emit_in(Phase::setup, "dnnsweep:fill", {state}, CpuLowering::filling(state, value));
    return state;
  };
  const Optimizer optimizer = cpu_.settings().optimizer;
  if (state_count(optimizer) >= 1) weights.velocity = filled(0);
  if (state_count(optimizer) >= 2) weights.square = filled(initial_square(optimizer));
}

void Updates::emit_squares() {
  squares_.resize(thread_count());
  std::vector<Buffer> uses;
  uses.reserve(waiting_.size());
  for (const Weights& weights : waiting_) uses.push_back(weights.gradient);
  const auto add_squares = [this, parameters = waiting_](Thread thread) {
    for_shares(parameters, thread, [&](const Weights& weights, Range range) {
      const auto* gradient = weights.gradient.data<float>();
      double total = 0;
#pragma omp simd reduction(+ : total)
      for (std::int64_t i = range.begin; i < range.end; ++i)
        total += static_cast<double>(gradient[i]) * gradient[i];
      squares_[thread.index] += total;
    });
  };
  cpu_.emit_in(Phase::probe, "dnnsweep:squares", uses, CpuLowering::parallel(waiting_count_, add_squares));
}

template <Optimizer optimizer>
void Updates::emit_update() {
  std::vector<Buffer> uses;
  for (const Weights& w : waiting_)
    uses.insert(uses.end(), {w.master, w.gradient, w.rounded, w.velocity, w.square});
  const auto pass = [this, parameters = waiting_, unscale = 1 / cpu_.loss_scale()]<class T>(Thread thread) {
    for_shares(parameters, thread, [&](const Weights& weights, Range range) {
      update<optimizer, T>(weights, range, rates_, unscale);
    });
  };
  cpu_.emit_in(Phase::update, fmt::format("dnnsweep:{}", name_of(optimizer)), uses,
               CpuLowering::parallel(waiting_count_, vectorised(cpu_.settings().precision, pass)));
}

}  // namespace dnnsweep::onednn
