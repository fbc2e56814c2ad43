// This is a program of its own, because it replaces operator new.
#include "backends/mpi/shared_memory.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

/// Ends a forked child that allocates, where it could otherwise wait for a lock that no thread will release.
void* operator new(std::size_t size) {
  static const pid_t parent = getpid();
  if (getpid() != parent) _exit(1);
  return std::malloc(size);
}
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept { return operator new(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*size*/) noexcept { std::free(memory); }

namespace dnnsweep {
namespace {

std::string mapped_file(const std::string& prefix, int sharing) {
  std::string path = "/dev/shm/" + prefix + "dnnsweep_test_XXXXXX";
  const int file = mkstemp(path.data());
  EXPECT_NE(mmap(nullptr, 1, PROT_READ, sharing, file, 0), MAP_FAILED);
  close(file);
  return path;
}

TEST(SharedMemoryCleaner, RemovesOnlyTheSharedFilesOfMpiWithoutAllocating) {
  std::string of_mpi, not_shared, of_another_library;
  {
    const SharedMemoryCleaner cleaner;
    of_mpi = mapped_file("mpich_", MAP_SHARED);
    not_shared = mapped_file("mpich_", MAP_PRIVATE);
    of_another_library = mapped_file("other_", MAP_SHARED);
  }
  EXPECT_FALSE(std::filesystem::remove(of_mpi));
  EXPECT_TRUE(std::filesystem::remove(not_shared));
  EXPECT_TRUE(std::filesystem::remove(of_another_library));
}

}  // namespace
}  // namespace dnnsweep
