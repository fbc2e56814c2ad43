#include "backends/mpi/shared_memory.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <system_error>

namespace dnnsweep {
namespace {

/// Those of MPICH, of Open MPI 5 and of Open MPI 4. Each belongs to one launch.
constexpr std::array file_prefixes{"/dev/shm/mpich_", "/dev/shm/sm_segment.", "/dev/shm/vader_segment."};

void note_mapped_files(const std::filesystem::path& process, std::set<std::string>& files) {
  std::ifstream maps(process / "maps");
  for (std::string line; std::getline(maps, line);) {
    const std::size_t path = line.find('/');  // after the addresses, the permissions and the inode
    if (path == std::string::npos || line[line.find(' ') + 4] != 's') continue;
    for (const char* prefix : file_prefixes) {
      if (std::string_view(line).substr(path).starts_with(prefix)) files.insert(line.substr(path));
    }
  }
}

[[noreturn]] void clean_after(const std::filesystem::path& process, int pipe) {
  setsid();  // a launcher kills a rank's whole process group
  std::set<std::string> files;
  constexpr int interval_ms = 2;
  pollfd closed{.fd = pipe, .events = POLLIN, .revents = 0};
  for (bool ended = false; !ended; note_mapped_files(process, files))
    ended = poll(&closed, 1, interval_ms) > 0;
  for (const std::string& file : files) unlink(file.c_str());
  _exit(0);
}

}  // namespace

SharedMemoryCleaner::SharedMemoryCleaner() {
  const std::filesystem::path process = "/proc" / std::filesystem::read_symlink("/proc/self");
  std::array<int, 2> ends{};
  child_ = pipe2(ends.data(), O_CLOEXEC) == 0 ? fork() : -1;
  if (child_ < 0)
    throw std::system_error(errno, std::generic_category(), "cannot start a process beside MPI");
  if (child_ == 0) {
    close(ends[1]);
    clean_after(process, ends[0]);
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
