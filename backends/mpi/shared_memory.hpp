// Removing the files that MPI makes in /dev/shm, which it leaves behind after a crash and after some clean
// exits.
#pragma once

#include <sys/types.h>

namespace dnnsweep {

/// While this object lives, a child process notes which of those files this process maps. The child unlinks
/// them when the object is destroyed or this process dies. The memory then lasts until its last user ends, so
/// destroy the object as soon as all ranks have mapped the files.
class SharedMemoryCleaner {
 public:
  SharedMemoryCleaner();
  ~SharedMemoryCleaner();
  SharedMemoryCleaner(const SharedMemoryCleaner&) = delete;
  SharedMemoryCleaner& operator=(const SharedMemoryCleaner&) = delete;

 private:
  pid_t child_ = -1;
  int pipe_ = -1;  // the child waits for it to close
};

}  // namespace dnnsweep
