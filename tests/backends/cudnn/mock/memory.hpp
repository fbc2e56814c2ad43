// Device memory. It starts as NaN, lies between guard pages, and faults if the host touches it.
#pragma once

#include <cstddef>
#include <initializer_list>

namespace dnnsweep::mock {

void* allocate(std::size_t bytes);
void release(void* address);
std::size_t free_bytes();
bool on_device(const void* address);

/// While this guard exists, device memory can be read and written.
class DeviceAccess {
 public:
  DeviceAccess();
  ~DeviceAccess();
  DeviceAccess(const DeviceAccess&) = delete;
  DeviceAccess& operator=(const DeviceAccess&) = delete;
};

/// Bytes that a call was given.
struct Region {
  const char* name = "";
  const void* address = nullptr;
  std::size_t bytes = 0;

  /// Requires that they lie within one allocation, unless there are none.
  void check(std::size_t alignment = 1) const;
  /// Requires that they share no byte with any of the others.
  void check_apart_from(std::initializer_list<Region> others) const;
  /// Fills them with NaN, as a library leaves its workspace undefined.
  void poison() const;
};

}  // namespace dnnsweep::mock
