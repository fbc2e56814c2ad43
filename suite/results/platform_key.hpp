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
  std::string card = {};  // the `device_id`, only where cases were measured on each of several cards

  /// "onednn (2 threads)", "cudnn", or "cudnn (GPU-5f2a...)".
  std::string name() const;
  /// The same with the device: "onednn (2 threads) on AMD EPYC".
  std::string full_name() const;

  auto operator<=>(const PlatformKey&) const = default;
};

/// Of a Row or a Profile.
template <class Record>
PlatformKey platform_of(const Record& record) {
  PlatformKey key{record.backend, record.threads, record.device};
  if constexpr (requires { record.one_of_several_cards; }) {
    if (record.one_of_several_cards) key.card = record.device_id;
  }
  return key;
}

}  // namespace dnnsweep
