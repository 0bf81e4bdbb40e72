#pragma once

#include <netinet/in.h>

#include "base/address.hpp"

namespace shortpipe::os {

struct SocketAddress {
  union {
    sockaddr any;
    sockaddr_in v4;
    sockaddr_in6 v6{};
  };
  socklen_t size = sizeof v6;
};

SocketAddress to_kernel(const Endpoint& endpoint);
// IPv4 addresses on a dual-stack socket come back as IPv4.
Endpoint from_kernel(const SocketAddress& address);

}  // namespace shortpipe::os
