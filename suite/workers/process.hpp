// A child process that cannot outlive this one.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "backends/worker/protocol.hpp"
#include "suite/io/descriptor.hpp"
#include "suite/io/quantity.hpp"

namespace dnnsweep {

using Command = std::vector<std::string>;  // a program's path and its arguments
/// Changes to an environment. An empty value removes its variable.
using Variables = std::map<std::string, std::string>;

/// Executes the command in this process, as a worker is started. Exits with 127 if it cannot.
[[noreturn]] void replace_this_process(const Command& command, std::span<const int> cores,
                                       const Variables& variables);

/// What is left of a request's timeout. The time for which this program is suspended does not count.
struct RequestTimer {
  using Time = std::chrono::steady_clock::time_point;

  Seconds left;
  Time deadline;  // applies whatever time is left
  Time counted_until = std::chrono::steady_clock::now();
  bool suspended = false;
};

/// It leads a process group, all of which is killed when this object is destroyed or this program ends, by
/// whatever signal. Its standard output and error are kept here, or passed on if DNNSWEEP_WORKER_OUTPUT is
/// set.
class Process {
 public:
  using Time = std::chrono::steady_clock::time_point;

  /// The command gets a stream socket as `protocol_descriptor`, and may run only on `cores`, if any are
  /// named. Its environment is this program's, with `variables` set.
  Process(const Command& command, std::span<const int> cores, const Variables& variables);
  /// A launcher, one of whose ranks will connect to `listener`. It is asked to end its ranks before it is
  /// killed.
  Process(const Command& command, Descriptor listener);
  ~Process();

  int socket() const { return socket_.get(); }

  /// Waits until the socket is ready for POLLIN or POLLOUT. False if the process has ended instead. Throws
  /// CaseError with `timeout` when the timer has run out.
  bool wait(short event, RequestTimer& timer);

  /// For a launcher: waits for the connection as wait() does, and makes it the socket.
  bool accept(RequestTimer& timer);

  /// Whether it was stopped and continued since the last call.
  bool was_continued() const;

  /// Closes the socket, and gives the process until the deadline to end by itself.
  void close_and_wait(Time deadline);

  /// For a process that has stopped answering: ends it, and returns the status and the cause for its row.
  CaseError diagnose_exit();

  /// The tail of its stdout and stderr, ready to append to a message; empty if it printed nothing.
  std::string stderr_tail();

 private:
  bool has_ended() const;
  void replace_socket(Descriptor socket);
  void collect_output();
  int kill_and_reap();
  void collect_output_for_a_moment();

  pid_t pid_ = -1;
  Descriptor socket_;
  Descriptor output_;
  Descriptor parent_pipe_;
  Descriptor epoll_;
  std::string tail_;
  std::int64_t earlier_oom_kills_;
  bool launches_ = false;
};

/// The outcome for a worker that ended with this wait status, given whether the kernel has killed any process
/// for lack of memory during its life.
CaseError explain_end(int wait_status, bool memory_ran_out, const std::string& stderr_tail);

}  // namespace dnnsweep
