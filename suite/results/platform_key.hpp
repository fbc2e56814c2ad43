// What a row was measured on. A file has one row for each case and platform.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>

namespace dnnsweep {

/// The `backend`, `threads` and `device` columns. The host, `device_id` and the versions are provenance.
struct PlatformKey {
  std::string backend;
  std::optional<std::int64_t> threads;
  std::string device;

  /// "onednn (2 threads)", or "cudnn".
  std::string name() const;
  /// The same with the device: "onednn (2 threads) on AMD EPYC".
  std::string full_name() const;

  auto operator<=>(const PlatformKey&) const = default;
};

/// Of a Row or a Profile.
template <class Record>
PlatformKey platform_of(const Record& record) {
  return {record.backend, record.threads, record.device};
}

}  // namespace dnnsweep
