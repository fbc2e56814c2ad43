#include "backends/worker/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "backends/worker/protocol.hpp"

namespace dnnsweep {
namespace {

constexpr std::size_t longest_line_bytes = std::size_t{1} << 28;

bool worth_retrying() { return errno == EINTR || errno == EAGAIN; }

}  // namespace

Channel::Channel(int descriptor)
    : Channel(descriptor, [descriptor](short event) {
        pollfd watched{.fd = descriptor, .events = event, .revents = 0};
        return poll(&watched, 1, -1) > 0 || worth_retrying();
      }) {}

bool Channel::send(std::string line) {
  line += '\n';
  for (std::size_t sent = 0; sent < line.size();) {
    const auto count =
        ::send(descriptor_, line.data() + sent, line.size() - sent, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count < 0 && !(worth_retrying() && wait_(POLLOUT))) return false;
    if (count > 0) sent += count;
  }
  return true;
}

std::optional<std::string> Channel::receive() {
  std::size_t end = pending_.find('\n');
  while (end == std::string::npos) {
    if (pending_.size() > longest_line_bytes)
      throw CaseError(Status::failed, "a protocol line is over 256 MiB long");
    if (!wait_(POLLIN)) return std::nullopt;
    std::array<char, 1 << 16> chunk;
    const auto count = recv(descriptor_, chunk.data(), chunk.size(), MSG_DONTWAIT);
    if (count < 0 && worth_retrying()) continue;
    if (count <= 0) return std::nullopt;
    pending_.append(chunk.data(), count);
    end = pending_.find('\n', pending_.size() - count);
  }
  std::string line = pending_.substr(0, end);
  pending_.erase(0, end + 1);
  return line;
}

}  // namespace dnnsweep
