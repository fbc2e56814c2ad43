// Lines of text over a stream socket.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace dnnsweep {

/// Borrows the descriptor.
class Channel {
 public:
  /// Waits until the socket is ready for POLLIN or POLLOUT. Gives false if the other side has gone, and may
  /// throw.
  using Wait = std::function<bool(short event)>;

  /// Waits for as long as it takes.
  explicit Channel(int descriptor);
  Channel(int descriptor, Wait wait) : descriptor_(descriptor), wait_(std::move(wait)) {}

  /// False if the other side has gone.
  bool send(std::string line);
  /// Nothing if the other side has gone.
  std::optional<std::string> receive();

 private:
  int descriptor_;
  Wait wait_;
  std::string pending_;
};

}  // namespace dnnsweep
