#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>

#include "base/address.hpp"
#include "base/units.hpp"
#include "os/fd.hpp"

namespace shortpipe::os {

// All sockets made here are non-blocking. Calls that a connection's peer can make fail do not throw; they
// return false or an empty descriptor, and leave errno set.

template <class Value>
bool set_option(const Fd& socket, int level, int name, const Value& value) {
  return setsockopt(socket.get(), level, name, &value, sizeof value) == 0;
}

Fd tcp_socket(Family family);
Fd udp_socket(Family family);
bool bind_to(const Fd& socket, const Endpoint& local);
bool start_connecting(const Fd& socket, const Endpoint& remote);
int take_error(const Fd& socket);
// IPv4 addresses on a dual-stack socket come back as IPv4.
Endpoint local_endpoint(const Fd& socket);
Fd accept_from(const Fd& listener, Endpoint& remote);

// A socket to listen with, not yet bound. For [::] it takes both families, or IPv4 on a host without IPv6.
Fd listening_socket(Endpoint& local, int type = SOCK_STREAM);
void start_listening(const Fd& socket, const Endpoint& local);

void set_reset_on_close(const Fd& socket, bool reset);
void set_keepalive(const Fd& socket, std::chrono::seconds idle, std::chrono::seconds interval, int probes);

// Without the privilege this does nothing, and the kernel goes on sizing the buffer.
void force_receive_buffer(const Fd& socket, Bytes size);
bool can_force_buffers();
// The largest send buffer that a process without that privilege may set.
Bytes unforced_buffer_limit();

}  // namespace shortpipe::os
