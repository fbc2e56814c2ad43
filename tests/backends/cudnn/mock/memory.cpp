#include "tests/backends/cudnn/mock/memory.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <map>

#include "tests/backends/cudnn/mock/refusal.hpp"
#include "tests/backends/cudnn/mock/switches.hpp"

namespace dnnsweep::mock {
namespace {

constexpr std::size_t guard_bytes = std::size_t{1} << 16;  // a multiple of any page size
constexpr std::size_t promised_alignment = 256;
constexpr int nan_byte = 0xFF;  // in fp32, fp16 and bf16 alike

constexpr std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

struct Allocation {
  char* pages;  // between the guards
  std::size_t page_bytes;
  std::size_t bytes;
};

std::map<const char*, Allocation> allocations;
std::size_t used_bytes = 0;

const char* end_of_allocation(const void* address) {
  auto found = allocations.upper_bound(static_cast<const char*>(address));
  if (found == allocations.begin()) return nullptr;
  --found;
  const char* end = found->first + found->second.bytes;
  return address < end ? end : nullptr;
}

void protect_all(int protection) {
  if (switches().dry) return;
  for (const auto& [address, allocation] : allocations)
    mprotect(allocation.pages, allocation.page_bytes, protection);
}

}  // namespace

void* allocate(std::size_t bytes) {
  if (bytes == 0) return nullptr;
  if (bytes > free_bytes()) throw Refusal(Reason::no_memory, "out of memory");
  const std::size_t page_bytes = round_up(bytes, guard_bytes);
  void* mapped = mmap(nullptr, page_bytes + 2 * guard_bytes, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapped == MAP_FAILED) throw Refusal(Reason::no_memory, "out of memory");
  char* pages = static_cast<char*>(mapped) + guard_bytes;
  if (!switches().dry) {
    mprotect(pages, page_bytes, PROT_READ | PROT_WRITE);
    std::memset(pages, nan_byte, page_bytes);
    mprotect(pages, page_bytes, PROT_NONE);
  }
  // As near to the upper guard as possible, since most out-of-bounds accesses are past the end.
  char* address = pages + page_bytes - round_up(bytes, promised_alignment);
  allocations.emplace(address, Allocation{pages, page_bytes, bytes});
  used_bytes += bytes;
  return address;
}

void release(void* address) {
  if (!address) return;
  const auto found = allocations.find(static_cast<const char*>(address));
  require(found != allocations.end(), "the address is not that of an allocation");
  munmap(found->second.pages - guard_bytes, found->second.page_bytes + 2 * guard_bytes);
  used_bytes -= found->second.bytes;
  allocations.erase(found);
}

std::size_t free_bytes() { return switches().memory_bytes - used_bytes; }

bool on_device(const void* address) { return end_of_allocation(address) != nullptr; }

DeviceAccess::DeviceAccess() { protect_all(PROT_READ | PROT_WRITE); }
DeviceAccess::~DeviceAccess() { protect_all(PROT_NONE); }

void Region::check(std::size_t alignment) const {
  if (bytes == 0) return;
  const char* end = end_of_allocation(address);
  require(end != nullptr, "{} is not in device memory", name);
  const auto room = static_cast<std::size_t>(end - static_cast<const char*>(address));
  require(bytes <= room, "{} ends {} bytes past its allocation", name, bytes - room);
  require(reinterpret_cast<std::uintptr_t>(address) % alignment == 0, "{} is not aligned to {} bytes", name,
          alignment);
}

void Region::check_apart_from(std::initializer_list<Region> others) const {
  const auto start = reinterpret_cast<std::uintptr_t>(address);
  for (const Region& other : others) {
    const auto other_start = reinterpret_cast<std::uintptr_t>(other.address);
    require(
        bytes == 0 || other.bytes == 0 || start + bytes <= other_start || other_start + other.bytes <= start,
        "{} overlaps {}", name, other.name);
  }
}

void Region::poison() const {
  if (bytes > 0) std::memset(const_cast<void*>(address), nan_byte, bytes);
}

}  // namespace dnnsweep::mock
