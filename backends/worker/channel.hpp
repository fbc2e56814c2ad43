// Lines of text over a stream socket.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace dnnsweep {

/// Does not own the descriptor.
class Channel {
 public:
  /// Waits until the socket is ready for POLLIN or POLLOUT. Returns false if the peer has disconnected, and
  /// may throw.
  using Wait = std::function<bool(short event)>;

  /// Waits without a timeout.
  explicit Channel(int descriptor);
  Channel(int descriptor, Wait wait) : descriptor_(descriptor), wait_(std::move(wait)) {}

  /// Returns false if the peer has disconnected.
  bool send(std::string line);
  /// Returns nothing if the peer has disconnected.
  std::optional<std::string> receive();

 private:
  int descriptor_;
  Wait wait_;
  std::string pending_;
};

}  // namespace dnnsweep
