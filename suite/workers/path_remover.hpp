// Temporary files that must not stay behind when this program is interrupted or killed.
#pragma once

#include <sys/types.h>

#include <filesystem>
#include <vector>

#include "suite/io/descriptor.hpp"

namespace dnnsweep {

/// A process that removes the files and folders when this object is destroyed or this program ends.
class PathRemover {
 public:
  explicit PathRemover(const std::vector<std::filesystem::path>& paths);
  ~PathRemover();
  PathRemover(const PathRemover&) = delete;
  PathRemover& operator=(const PathRemover&) = delete;

 private:
  pid_t pid_ = -1;
  Descriptor pipe_;  // the process waits for it to close
};

}  // namespace dnnsweep
