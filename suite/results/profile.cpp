#include "suite/results/profile.hpp"

#include "suite/results/platform_key.hpp"

namespace dnnsweep {

std::optional<double> Operation::intensity() const {
  if (!flops || !(bytes > 0)) return std::nullopt;
  return static_cast<double>(*flops) / static_cast<double>(*bytes);
}

std::optional<double> Operation::gflops_per_s() const {
  if (!flops || time_ms <= 0) return std::nullopt;
  return static_cast<double>(*flops) / time_ms / 1e6;
}

std::string Operation::kind() const {
  if (direction != Direction::forward && direction != Direction::backward)
    return std::string(name_of(direction));
  return op.empty() ? "other" : op;
}

double Profile::kernels_ms() const {
  double total = left_out_ms;
  for (const Operation& operation : operations) total += operation.time_ms;
  return total;
}

std::string Profile::platform() const {
  const PlatformKey key = platform_of(*this);
  return threads ? key.name() : key.full_name();
}

}  // namespace dnnsweep
