#include "backends/mpi/shared_memory.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <memory_resource>
#include <set>
#include <span>
#include <string>
#include <system_error>

namespace dnnsweep {
namespace {

/// Those of MPICH, of Open MPI 5 and of Open MPI 4. Each belongs to one launch.
constexpr std::array file_prefixes{"/dev/shm/mpich_", "/dev/shm/sm_segment.", "/dev/shm/vader_segment."};

using Files = std::pmr::set<std::pmr::string, std::less<>>;

std::string_view read_into(std::span<char> buffer, const char* path) {
  const int file = open(path, O_RDONLY);
  std::size_t size = 0;
  for (ssize_t count = 0; (count = read(file, buffer.data() + size, buffer.size() - size)) > 0;)
    size += count;
  close(file);
  return {buffer.data(), size};
}

void note_mapped_files(std::string_view maps, Files& files) {
  for (std::size_t end = 0; (end = maps.find('\n')) != std::string_view::npos; maps.remove_prefix(end + 1)) {
    const std::string_view line = maps.substr(0, end);
    const std::size_t start = line.find('/');  // after the addresses, the permissions and the inode
    if (start == std::string_view::npos || line[line.find(' ') + 4] != 's') continue;
    const std::string_view path = line.substr(start);
    for (const char* prefix : file_prefixes) {
      if (path.starts_with(prefix) && !files.contains(path)) files.emplace(path);
    }
  }
}

/// This runs after fork(), so it must not call malloc: another thread may have held the allocator's lock.
[[noreturn]] void clean_after(const char* maps_path, int pipe) {
  setsid();  // a launcher kills a rank's whole process group
  static std::array<char, 1 << 22> maps, names;
  std::pmr::monotonic_buffer_resource memory(names.data(), names.size());
  Files files(&memory);
  constexpr int interval_ms = 2;
  pollfd closed{.fd = pipe, .events = POLLIN, .revents = 0};
  for (bool ended = false; !ended; note_mapped_files(read_into(maps, maps_path), files))
    ended = poll(&closed, 1, interval_ms) > 0;
  for (const auto& file : files) unlink(file.c_str());
  _exit(0);
}

}  // namespace

SharedMemoryCleaner::SharedMemoryCleaner() {
  const std::filesystem::path maps = "/proc" / std::filesystem::read_symlink("/proc/self") / "maps";
  std::array<int, 2> ends{};
  child_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child_ < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process beside MPI");
  if (child_ == 0) {
    close(ends[1]);
    clean_after(maps.c_str(), ends[0]);
  }
  close(ends[0]);
  pipe_ = ends[1];
}

SharedMemoryCleaner::~SharedMemoryCleaner() {
  close(pipe_);
  while (waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace dnnsweep
