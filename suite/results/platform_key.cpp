#include "suite/results/platform_key.hpp"

#include <fmt/format.h>

#include "suite/io/words.hpp"

namespace dnnsweep {

std::string PlatformKey::name() const {
  if (!card.empty()) return fmt::format("{} ({})", backend, card);
  return threads ? fmt::format("{} ({})", backend, counted(*threads, "thread")) : backend;
}

std::string PlatformKey::full_name() const { return device.empty() ? name() : name() + " on " + device; }

}  // namespace dnnsweep
