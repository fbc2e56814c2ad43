#include "suite/workers/path_remover.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace dnnsweep {

PathRemover::PathRemover(const std::vector<std::filesystem::path>& paths) {
  const auto require = [](int error) {
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start /bin/sh");
  };
  std::array<int, 2> ends{};
  require(pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
  const Descriptor input(ends[0]);
  pipe_ = Descriptor(ends[1]);

  std::vector<const char*> words{"/bin/sh", "-c",
                                 R"(exec >/dev/null 2>&1; read -r line; command -p rm -rf -- "$@")", "sh"};
  for (const std::filesystem::path& path : paths) words.push_back(path.c_str());
  words.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.get(), STDIN_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);  // a signal to this program's group must miss it
  const int error =
      posix_spawn(&pid_, words[0], &files, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  require(error);
}

PathRemover::~PathRemover() {
  pipe_ = Descriptor();
  while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

}  // namespace dnnsweep
