#include "os/socket.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <climits>

#include "os/socket_address.hpp"

namespace shortpipe::os {

static Fd open_socket(Family family, int type) {
  return Fd(socket(family == Family::kIpv4 ? AF_INET : AF_INET6, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

Fd tcp_socket(Family family) { return open_socket(family, SOCK_STREAM); }
Fd udp_socket(Family family) { return open_socket(family, SOCK_DGRAM); }

bool bind_to(const Fd& socket, const Endpoint& local) {
  const SocketAddress address = to_kernel(local);
  return bind(socket.get(), &address.any, address.size) == 0;
}

bool start_connecting(const Fd& socket, const Endpoint& remote) {
  const SocketAddress address = to_kernel(remote);
  return connect(socket.get(), &address.any, address.size) == 0 || errno == EINPROGRESS;
}

int take_error(const Fd& socket) {
  int error = 0;
  socklen_t size = sizeof error;
  return getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size) == 0 ? error : errno;
}

Endpoint local_endpoint(const Fd& socket) {
  SocketAddress address;
  getsockname(socket.get(), &address.any, &address.size);
  return from_kernel(address);
}

Fd accept_from(const Fd& listener, Endpoint& remote) {
  SocketAddress address;
  Fd socket(accept4(listener.get(), &address.any, &address.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  remote = from_kernel(address);
  return socket;
}

Fd listening_socket(Endpoint& local, int type) {
  Fd socket = open_socket(local.address.family, type);
  if (!socket && errno == EAFNOSUPPORT && local.address == IpAddress{Family::kIpv6}) {
    local.address = {Family::kIpv4};
    socket = open_socket(Family::kIpv4, type);
  }
  checked(socket.get(), "open a socket for " + to_string(local));
  // With UDP, this would let a second process take the port.
  if (type == SOCK_STREAM) set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  if (!local.address.is_v4()) set_option(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  return socket;
}

void start_listening(const Fd& socket, const Endpoint& local) {
  if (!bind_to(socket, local) || listen(socket.get(), INT_MAX) != 0)
    throw_errno("listen on " + to_string(local));
}

void set_reset_on_close(const Fd& socket, bool reset) {
  set_option(socket, SOL_SOCKET, SO_LINGER, linger{.l_onoff = reset ? 1 : 0, .l_linger = 0});
}

void set_keepalive(const Fd& socket, std::chrono::seconds idle, std::chrono::seconds interval, int probes) {
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, static_cast<int>(idle.count()));
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, static_cast<int>(interval.count()));
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, probes);
}

void force_receive_buffer(const Fd& socket, Bytes size) {
  // The kernel derives the window's ceiling from the buffer only once, unless it is told again.
  if (set_option(socket, SOL_SOCKET, SO_RCVBUFFORCE, static_cast<int>(size.count))) {
    set_option(socket, IPPROTO_TCP, TCP_WINDOW_CLAMP, static_cast<int>(2 * size.count));
  }
}

bool can_force_buffers() {
  return set_option(tcp_socket(Family::kIpv4), SOL_SOCKET, SO_SNDBUFFORCE, 1 << 20);
}

Bytes unforced_buffer_limit() {
  const Fd probe = tcp_socket(Family::kIpv4);
  int doubled = INT_MAX / 2;
  socklen_t size = sizeof doubled;
  set_option(probe, SOL_SOCKET, SO_SNDBUF, doubled);
  checked(getsockopt(probe.get(), SOL_SOCKET, SO_SNDBUF, &doubled, &size), "read a socket's buffer size");
  return {static_cast<uint64_t>(doubled / 2)};
}

}  // namespace shortpipe::os
