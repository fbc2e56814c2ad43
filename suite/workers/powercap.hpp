// The energy of the host's processors and their memory, from Linux's powercap counters.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "suite/io/quantity.hpp"

namespace dnnsweep {

class Powercap {
 public:
  /// `folder` has one folder for each zone.
  explicit Powercap(const std::filesystem::path& folder);

  /// With the remedy; empty if the counters can be read.
  const std::string& why_unavailable() const { return why_unavailable_; }
  /// Such as "package-0" and "dram".
  std::vector<std::string> zone_names() const;

  /// The energy of all zones while `work` runs. The counters are read every `interval`, as they can wrap
  /// within minutes. Nothing if a reading fails or they do not advance.
  std::optional<double> joules_during(const std::function<void()>& work, Seconds interval = Seconds(5)) const;

 private:
  struct Zone {
    std::string name;
    std::filesystem::path counter;
    std::int64_t range_microjoules;
  };
  std::vector<Zone> zones_;
  std::string why_unavailable_;
};

/// Of $DNNSWEEP_POWERCAP, or else of /sys/class/powercap.
const Powercap& host_powercap();

}  // namespace dnnsweep
