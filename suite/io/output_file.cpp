#include "suite/io/output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>

#include "suite/io/input_error.hpp"
#include "suite/io/text_file.hpp"

namespace dnnsweep {
namespace {

constexpr mode_t read_and_write = 0666;
constexpr mode_t permissions = 0777;

struct stat status_of(int descriptor) {
  struct stat status{};
  ::fstat(descriptor, &status);
  return status;
}

bool is_open_at(int descriptor, const std::filesystem::path& path) {
  const struct stat opened = status_of(descriptor);
  struct stat named{};
  return ::stat(path.c_str(), &named) == 0 && named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/// Returns false, with errno set, on failure. A descriptor that cannot be synchronised, such as a pipe, is no
/// failure.
bool write_durably(int descriptor, std::string_view text, const NextPart& rest = {}) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) text.remove_prefix(written);
    if (text.empty() && rest) text = rest();
  }
  return ::fdatasync(descriptor) == 0 || errno == EINVAL;
}

/// Makes a new name durable, if the file system supports that.
void sync_folder_of(const std::filesystem::path& file) {
  const Descriptor folder(::open(file.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder.get() >= 0) ::fsync(folder.get());
}

}  // namespace

bool names_descriptor(const std::filesystem::path& path) {
  return path == "/dev/stderr" || path.native().starts_with("/dev/fd/");
}

OutputFile::OutputFile(const std::filesystem::path& path, Warn warn)
    : name_(path.string()), warn_(std::move(warn)) {
  std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then a failed write like any other
  if (is_standard_output(path)) {
    name_ = "standard output";
    descriptor_ = Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    return;
  }
  path_ = absolute(path);
  while (!open_and_lock()) {
  }
  known_ = status_of(descriptor_.get());
}

/// Returns false if the lock's last holder replaced the file after we had opened it.
bool OutputFile::open_and_lock() {
  std::error_code ignored;
  const bool stream = is_other(path_, ignored) || names_descriptor(name_);
  if (stream && !is_stream()) throw InputError(name_ + ": this is no longer a file");
  Descriptor opened(
      ::open(path_.c_str(), (stream ? O_WRONLY : O_RDWR) | O_CREAT | O_APPEND | O_CLOEXEC, read_and_write));
  if (opened.get() < 0) throw InputError(fmt::format("{}: cannot write: {}", name_, std::strerror(errno)));
  if (!stream) {
    if (::flock(opened.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno == EWOULDBLOCK) throw InputError(name_ + ": another dnnsweep is writing to this file");
      if (warn_) {
        warn_(fmt::format("{} cannot be locked ({}); make sure that no other run writes to it", name_,
                          std::strerror(errno)));
      }
    }
    if (!is_open_at(opened.get(), path_)) return false;
    real_path_ = canonical(path_);
    sync_folder_of(real_path_);
  }
  descriptor_ = std::move(opened);
  return true;
}

/// A file that was removed is recreated, with its folder and its content.
void OutputFile::reopen_if_replaced() {
  if (!was_replaced()) return;
  known_.reset();
  const Descriptor old(::fcntl(descriptor_.get(), F_DUPFD_CLOEXEC, 0));
  std::error_code ignored;
  create_directories(path_.parent_path(), ignored);
  while (!open_and_lock()) {
  }
  // On NFS, a file that another host has removed cannot be read any more.
  if (!is_empty() || ::lseek(old.get(), 0, SEEK_SET) != 0 || status_of(old.get()).st_size == 0) return;
  if (!write_durably(descriptor_.get(), read_bytes(old.get(), name_))) fail(errno);
}

bool OutputFile::is_empty() const { return is_stream() || status_of(descriptor_.get()).st_size == 0; }

bool OutputFile::was_replaced() const { return !is_stream() && !is_open_at(descriptor_.get(), path_); }

bool OutputFile::was_changed() const {
  if (is_stream()) return false;
  const struct stat now = status_of(descriptor_.get());
  return !known_ || was_replaced() || now.st_size != known_->st_size ||
         now.st_ctim.tv_sec != known_->st_ctim.tv_sec || now.st_ctim.tv_nsec != known_->st_ctim.tv_nsec;
}

std::string OutputFile::read() {
  reopen_if_replaced();
  known_ = status_of(descriptor_.get());
  ::lseek(descriptor_.get(), 0, SEEK_SET);
  return read_bytes(descriptor_.get(), name_);
}

void OutputFile::append(std::string_view text, const NextPart& rest) {
  std::cout.flush();  // what was printed earlier comes first
  std::fflush(stdout);
  reopen_if_replaced();
  const bool changed = was_changed();
  const off_t size = status_of(descriptor_.get()).st_size;
  if (!write_durably(descriptor_.get(), text, rest)) {
    const int error = errno;
    // Should this fail too, resuming removes the truncated row.
    if (!is_stream()) std::ignore = ::ftruncate(descriptor_.get(), size);
    fail(error);
  }
  known_ = status_of(descriptor_.get());
  if (changed || known_->st_size != size + std::ssize(text)) known_.reset();
}

void OutputFile::replace(std::string_view text, const NextPart& rest) {
  reopen_if_replaced();
  std::string temporary = real_path_.parent_path() / ".dnnsweep-XXXXXX";
  Descriptor fresh(is_stream() ? -1 : ::mkostemp(temporary.data(), O_APPEND | O_CLOEXEC));
  if (fresh.get() < 0) {
    if (!is_empty()) fail(errno);
    return append(text, rest);  // a stream, or a file in a read-only folder that has no content to lose
  }
  ::flock(fresh.get(), LOCK_EX | LOCK_NB);  // before the rename, so that the path is never unlocked
  ::fchmod(fresh.get(), status_of(descriptor_.get()).st_mode & permissions);
  try {
    if (!write_durably(fresh.get(), text, rest) || ::rename(temporary.c_str(), real_path_.c_str()) != 0)
      fail(errno);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
  descriptor_ = std::move(fresh);
  known_ = status_of(descriptor_.get());
  sync_folder_of(real_path_);
}

void OutputFile::fail(int error) const {
  throw std::runtime_error(fmt::format("{}: cannot write: {}", name_, std::strerror(error)));
}

}  // namespace dnnsweep
