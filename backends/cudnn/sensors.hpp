// Clocks, throttling and energy from NVML. It comes with the driver, so it is loaded at run time, and every
// reading is optional.
#pragma once

#include <chrono>
#include <memory>

#include "backends/worker/protocol.hpp"

namespace dnnsweep::cudnn {

class Nvml {
 public:
  /// Has no readings.
  Nvml() = default;
  explicit Nvml(int cuda_index);

  /// Such as "580.65.06", or empty.
  std::string driver_version() const;

  /// The readings for the run of `seconds` that has just ended. No sensor is read inside a timed run, so
  /// energy is counted from the end of the run before, and only if this one followed at once.
  Sensors read(double seconds);

 private:
  /// NVML's getters take their result last, and give 0 for success.
  template <class T, class... Arguments>
  std::optional<T> get(const char* name, Arguments... arguments) const;
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  void* library_ = nullptr;
  void* card_ = nullptr;
  std::optional<unsigned long long> millijoules_;
  std::chrono::steady_clock::time_point counted_at_;
};

}  // namespace dnnsweep::cudnn
