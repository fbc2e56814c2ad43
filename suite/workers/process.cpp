#include "suite/workers/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <regex>
#include <system_error>
#include <thread>

#include "suite/results/row.hpp"
#include "suite/workers/cgroup.hpp"
#include "suite/workers/worker_text.hpp"

namespace dnnsweep {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int parent_pipe_descriptor = protocol_descriptor + 1;
/// A descendant may hold the socket open after the worker has died, so no wait is left unbounded.
constexpr Seconds poll_interval{0.25};
/// A wait that ends this much too late means that this program was suspended.
constexpr Seconds suspension_threshold{0.5};

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start a worker");
  return result;
}

struct Ends {
  Descriptor parent;
  Descriptor child;
};

/// The child's end is moved above the numbers that it will be copied to.
Ends make_ends(int parent, int child) {
  Descriptor kept(parent);
  const Descriptor low(child);
  return {std::move(kept), Descriptor(checked(fcntl(child, F_DUPFD_CLOEXEC, parent_pipe_descriptor + 1)))};
}

Ends socket_ends() {
  std::array<int, 2> ends{};
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()));
  return make_ends(ends[0], ends[1]);
}

Ends pipe_ends(bool parent_reads) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC));
  return parent_reads ? make_ends(ends[0], ends[1]) : make_ends(ends[1], ends[0]);
}

/// Only the parent holds the parent pipe's write end. When that closes, the kernel signals the owner of the
/// read end, here with SIGKILL to the process group. PDEATHSIG covers a worker that closes its end.
void die_with_parent(pid_t parent) {
  setpgid(0, 0);
  fcntl(parent_pipe_descriptor, F_SETOWN, -getpid());
  fcntl(parent_pipe_descriptor, F_SETSIG, SIGKILL);
  fcntl(parent_pipe_descriptor, F_SETFL, O_ASYNC);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
}

/// If memory runs out, the kernel should kill the worker and not this program.
void raise_oom_score() {
  const Descriptor score(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC));
  [[maybe_unused]] const auto written = write(score.get(), "1000", 4);
}

std::vector<std::string> environment_with(const Variables& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry; ++entry) {
    if (!variables.contains(std::string(*entry, std::strcspn(*entry, "=")))) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) {
    if (!value.empty()) entries.push_back(name + '=' + value);
  }
  return entries;
}

/// The null-terminated array that exec takes.
std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

/// A command that is ready to execute without allocating, as is needed after fork().
class Executable {
 public:
  Executable(Command command, const Variables& variables)
      : words_(std::move(command)), entries_(environment_with(variables)) {}

  [[noreturn]] void exec(std::span<const int> cores) const {
    for (const int ignored_by_parent : {SIGPIPE, SIGXFSZ}) std::signal(ignored_by_parent, SIG_DFL);
    raise_oom_score();
    std::array<cpu_set_t, 8> allowed{};
    for (const int core : cores) CPU_SET_S(core, sizeof allowed, allowed.data());
    const bool pinned = cores.empty() || sched_setaffinity(0, sizeof allowed, allowed.data()) == 0;
    if (pinned) execve(arguments_[0], arguments_.data(), environment_.data());
    dprintf(STDERR_FILENO, "cannot %s %s: %s", pinned ? "start" : "pin", arguments_[0], std::strerror(errno));
    _exit(127);
  }

 private:
  std::vector<std::string> words_, entries_;
  std::vector<char*> arguments_ = pointers_to(words_), environment_ = pointers_to(entries_);
};

void watch(const Descriptor& epoll, int operation, const Descriptor& watched, std::uint32_t events) {
  epoll_event event{.events = events, .data = {.fd = watched.get()}};
  checked(epoll_ctl(epoll.get(), operation, watched.get(), &event));
}

/// 0 if it exited by itself. A wrapper script passes a signal on as 128 + its number.
int exit_signal(int wait_status) {
  return WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : std::max(WEXITSTATUS(wait_status) - 128, 0);
}

/// When a job is cancelled, the signal may reach the worker first. This is how long to wait for it to end
/// this program too, so that the case gets no row. A worker may also catch the signal and exit.
Seconds cancellation_delay(int wait_status) {
  const int signal = exit_signal(wait_status);
  if (signal == SIGTERM || signal == SIGINT || signal == SIGHUP) return Seconds(2);
  return Seconds(signal == SIGKILL || signal == 0 ? 0.2 : 0);
}

/// A launcher tells reliably neither a rank's exit status nor which signal ended it. A rank that cannot reply
/// therefore prints its status as "rank 1: out_of_memory: ...", and Slurm prints an oom-kill event for its
/// own memory limit.
CaseError explain_launcher_end(int wait_status, bool memory_ran_out, const std::string& stderr_tail) {
  if (memory_ran_out || std::regex_search(stderr_tail, std::regex("oom[-_]kill")))
    return {Status::out_of_memory, "the kernel killed a rank for lack of memory"};
  for (const Status status : {Status::out_of_memory, Status::unsupported}) {
    if (std::regex_search(stderr_tail, std::regex(fmt::format(R"(rank \d+: {}: )", name_of(status)))))
      return {status, "a rank ended" + stderr_tail};
  }
  const int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
  return {Status::crashed, fmt::format("the launcher ended with status {}{}", code, stderr_tail)};
}

}  // namespace

void replace_this_process(const Command& command, std::span<const int> cores, const Variables& variables) {
  Executable(command, variables).exec(cores);
}

Process::Process(const Command& command, std::span<const int> cores, const Variables& variables)
    : epoll_(checked(epoll_create1(EPOLL_CLOEXEC))), earlier_oom_kills_(oom_kills()) {
  const Executable executable(command, variables);
  Ends socket = socket_ends();
  Ends output = pipe_ends(true);
  Ends parent_pipe = pipe_ends(false);
  checked(fcntl(output.parent.get(), F_SETFL, O_NONBLOCK));
  watch(epoll_, EPOLL_CTL_ADD, socket.parent, EPOLLIN);
  watch(epoll_, EPOLL_CTL_ADD, output.parent, EPOLLIN);
  std::signal(SIGCHLD, SIG_DFL);  // an inherited SIG_IGN would discard the wait status

  const pid_t parent = getpid();
  pid_ = checked(fork());
  if (pid_ == 0) {
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output.child.get(), STDOUT_FILENO);
    dup2(output.child.get(), STDERR_FILENO);
    dup2(socket.child.get(), protocol_descriptor);
    dup2(parent_pipe.child.get(), parent_pipe_descriptor);
    die_with_parent(parent);
    executable.exec(cores);
  }
  setpgid(pid_, pid_);  // as the child does, so that the group exists whichever runs first
  socket_ = std::move(socket.parent);
  output_ = std::move(output.parent);
  parent_pipe_ = std::move(parent_pipe.parent);
}

Process::Process(const Command& command, Descriptor listener) : Process(command, {}, {}) {
  launches_ = true;
  replace_socket(std::move(listener));
}

Process::~Process() { kill_and_reap(); }

void Process::replace_socket(Descriptor socket) {
  watch(epoll_, EPOLL_CTL_DEL, socket_, 0);
  socket_ = std::move(socket);
  watch(epoll_, EPOLL_CTL_ADD, socket_, EPOLLIN);
}

bool Process::accept(RequestTimer& timer) {
  if (!wait(POLLIN, timer)) return false;
  replace_socket(Descriptor(checked(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC))));
  return true;
}

bool Process::has_ended() const {
  siginfo_t info{};
  return pid_ < 0 || waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Process::collect_output() {
  static const bool pass_on = std::getenv("DNNSWEEP_WORKER_OUTPUT") != nullptr;
  if (output_.get() < 0) return;
  std::array<char, 1 << 16> chunk;  // a full pipe
  const auto count = read(output_.get(), chunk.data(), chunk.size());
  if (count == 0) output_ = Descriptor();
  if (count <= 0) return;
  if (pass_on) std::fwrite(chunk.data(), 1, count, stderr);
  tail_ = shortened(tail_.append(chunk.data(), count));
}

bool Process::wait(short event, RequestTimer& timer) {
  watch(epoll_, EPOLL_CTL_MOD, socket_, event == POLLIN ? EPOLLIN : EPOLLOUT);
  for (;;) {
    const Seconds interval = std::min<Seconds>({poll_interval, timer.left, timer.deadline - Clock::now()});
    if (interval <= Seconds{}) throw CaseError(Status::timeout, "no answer within the timeout");
    const bool ended = has_ended();
    const auto wait_ms = ended ? 0 : std::chrono::ceil<std::chrono::milliseconds>(interval).count();
    std::array<epoll_event, 2> ready{};
    const int count = epoll_wait(epoll_.get(), ready.data(), ready.size(), static_cast<int>(wait_ms));

    // Unlike poll(), epoll_wait() fails with EINTR after a stop signal or a frozen cgroup.
    const auto now = Clock::now();
    const Seconds waited = now - std::exchange(timer.counted_until, now);
    const bool suspended = count < 0 || waited > interval + suspension_threshold;
    timer.suspended |= suspended;
    timer.left -= suspended ? Seconds(1e-3) : waited;

    bool socket_ready = false;
    for (const epoll_event& each : std::span(ready).first(std::max(count, 0))) {
      if (each.data.fd == socket_.get()) {
        socket_ready = true;
      } else {
        collect_output();
      }
    }
    if (socket_ready || ended) return socket_ready;
  }
}

bool Process::was_continued() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WCONTINUED | WNOHANG) == 0 && info.si_pid != 0;
}

void Process::collect_output_for_a_moment() {
  pollfd watched{output_.get(), POLLIN, 0};
  poll(&watched, 1, 1);
  collect_output();
}

void Process::close_and_wait(Time deadline) {
  socket_ = Descriptor();
  while (!has_ended() && Clock::now() < deadline) collect_output_for_a_moment();
}

int Process::kill_and_reap() {
  int status = 0;
  if (pid_ < 0) return status;
  if (launches_ && !has_ended()) {  // only the launcher can reach the ranks on other hosts
    kill(pid_, SIGTERM);
    close_and_wait(Clock::now() + std::chrono::seconds(5));
  }
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
  }
  // A descendant that was killed may hold a card until it has closed its files, and the output pipe is among
  // those.
  const Time deadline = Clock::now() + std::chrono::seconds(10);
  while (output_.get() >= 0 && (launches_ || kill(-pid_, 0) == 0) && Clock::now() < deadline)
    collect_output_for_a_moment();
  pid_ = -1;
  return status;
}

CaseError Process::diagnose_exit() {
  close_and_wait(Clock::now() + std::chrono::seconds(5));  // freeing a large model takes a while
  if (!has_ended()) {
    kill_and_reap();
    return {Status::crashed, "the worker closed its connection" + stderr_tail()};
  }
  const int status = kill_and_reap();
  const bool memory_ran_out = oom_kills() > earlier_oom_kills_;
  std::this_thread::sleep_for(cancellation_delay(status));
  return (launches_ ? explain_launcher_end : explain_end)(status, memory_ran_out, stderr_tail());
}

std::string Process::stderr_tail() {
  collect_output();
  std::string line;
  for (const char c : cleaned(tail_)) {
    if (c != ' ' || !line.ends_with(' ')) line += c;
  }
  return line.empty() ? line : std::string(before_stderr_tail) + line;
}

CaseError explain_end(int wait_status, bool memory_ran_out, const std::string& stderr_tail) {
  const int signal = WIFSIGNALED(wait_status) ? WTERMSIG(wait_status) : 0;
  const int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0;
  if (exit_signal(wait_status) == SIGKILL && memory_ran_out) {
    return {Status::out_of_memory, "the kernel killed the worker for lack of memory"};
  }
  const std::string how = signal != 0 ? fmt::format("died of signal {} ({})", signal, strsignal(signal))
                                      : fmt::format("exited with status {}", code);
  return {Status::crashed, "the worker " + how + stderr_tail};
}

}  // namespace dnnsweep
