// The system calls behind every output: locking, durable writes, and atomic replacement.
#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "suite/io/descriptor.hpp"
#include "suite/io/output.hpp"

namespace dnnsweep {

/// /dev/stderr or /dev/fd/N, which is appended to even if it leads to a regular file.
bool names_descriptor(const std::filesystem::path& path);

/// A write that fails throws std::runtime_error, and leaves a regular file as it was. Reads and writes go to
/// the file that has the name now, also after another program has replaced or removed the one that was
/// opened.
class OutputFile {
 public:
  /// Opens or creates the file, changes nothing in it, and locks it. `warn` is called if the file system has
  /// no locks. Throws InputError.
  explicit OutputFile(const std::filesystem::path& path, Warn warn = {});

  /// Standard output, a pipe or a device: it has no content and no lock, and replace() appends to it.
  bool is_stream() const { return real_path_.empty(); }
  bool is_empty() const;
  const std::string& name() const { return name_; }
  const std::filesystem::path& absolute_path() const { return path_; }

  /// Whether the name now belongs to another file than the open one, or to none.
  bool was_replaced() const;
  /// Whether another program may have changed, replaced or removed the file since it was last read or
  /// replaced.
  bool was_changed() const;
  /// Reads through the descriptor that holds the lock, as an SMB share refuses any other. Throws InputError.
  std::string read();
  void append(std::string_view text, const NextPart& rest = {});
  void replace(std::string_view text, const NextPart& rest = {});

 private:
  bool open_and_lock();
  void reopen_if_replaced();
  [[noreturn]] void fail(int error) const;

  std::string name_;
  Warn warn_;
  std::filesystem::path path_;
  std::filesystem::path real_path_;  // with links followed
  Descriptor descriptor_;
  /// The file's status after our last operation, unless another program had changed the file by then.
  std::optional<struct stat> known_;
};

}  // namespace dnnsweep
