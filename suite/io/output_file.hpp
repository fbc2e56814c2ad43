// The system calls behind every output: locking, durable writes, and replacing a file in one step.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "suite/io/descriptor.hpp"

namespace dnnsweep {

/// A write that fails throws std::runtime_error, and leaves a regular file as it was. Reads and writes go to
/// the file that has the name now, also after another program has replaced or removed the one that was
/// opened.
class OutputFile {
 public:
  /// Opens or creates the file, changes nothing in it, and locks it. Throws InputError.
  explicit OutputFile(const std::filesystem::path& path);

  /// Standard output, a pipe or a device: it has no content and no lock, and to replace is to append.
  bool is_stream() const { return real_path_.empty(); }
  bool is_empty() const;
  const std::string& name() const { return name_; }
  const std::filesystem::path& absolute_path() const { return path_; }

  /// Whether the name now belongs to another file than the one that is held, or to none.
  bool was_replaced() const;
  /// Whether another program may have changed, replaced or removed the file since it was last read or
  /// replaced.
  bool was_changed() const;
  /// Reads through the descriptor that holds the lock, as an SMB share refuses any other. Throws InputError.
  std::string read();
  void append(std::string_view text);
  void replace(std::string_view text);

 private:
  bool open_and_lock();
  void follow_name();
  [[noreturn]] void fail(int error) const;

  std::string name_;
  std::filesystem::path path_;
  std::filesystem::path real_path_;  // with links followed
  Descriptor descriptor_;
  std::optional<struct stat>
      known_;  // the file's status, if nobody else had changed it by our last operation
};

}  // namespace dnnsweep
