// A library that is preloaded into the launcher of one host's ranks, so that it listens on loopback only. The
// launchers of MPICH and Open MPI listen on every address, and have no setting that prevents it.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstring>

/// Replaces the C library's function. The wildcard address becomes the loopback address of its family.
extern "C" int bind(int socket, const sockaddr* address, socklen_t size) noexcept {
  sockaddr_in ipv4{};
  sockaddr_in6 ipv6{};
  if (size >= sizeof ipv4 && address->sa_family == AF_INET) {
    std::memcpy(&ipv4, address, sizeof ipv4);
    if (ipv4.sin_addr.s_addr == htonl(INADDR_ANY)) ipv4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return static_cast<int>(syscall(SYS_bind, socket, &ipv4, sizeof ipv4));
  }
  if (size >= sizeof ipv6 && address->sa_family == AF_INET6) {
    std::memcpy(&ipv6, address, sizeof ipv6);
    if (IN6_IS_ADDR_UNSPECIFIED(&ipv6.sin6_addr)) ipv6.sin6_addr = in6addr_loopback;
    return static_cast<int>(syscall(SYS_bind, socket, &ipv6, sizeof ipv6));
  }
  return static_cast<int>(syscall(SYS_bind, socket, address, size));
}
