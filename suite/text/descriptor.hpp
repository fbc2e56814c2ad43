#pragma once

#include <unistd.h>

#include <utility>

namespace dnnsweep {

/// Owns a file descriptor; a negative number stands for none.
struct FileDescriptor {
  explicit FileDescriptor(int opened = -1) : number(opened) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number, other.number);
    return *this;
  }
  ~FileDescriptor() {
    if (number >= 0) ::close(number);
  }

  int number;
};

}  // namespace dnnsweep
