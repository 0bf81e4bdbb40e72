#include "os/socket_address.hpp"

#include <algorithm>

namespace shortpipe::os {

SocketAddress to_kernel(const Endpoint& endpoint) {
  SocketAddress address;
  if (endpoint.address.is_v4()) {
    address.v4 = {.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
    address.size = sizeof address.v4;
    std::ranges::copy(endpoint.address.bytes(), reinterpret_cast<uint8_t*>(&address.v4.sin_addr));
  } else {
    address.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
    std::ranges::copy(endpoint.address.bytes(), address.v6.sin6_addr.s6_addr);
  }
  return address;
}

Endpoint from_kernel(const SocketAddress& address) {
  if (address.any.sa_family == AF_INET) {
    return {IpAddress::from_bytes({reinterpret_cast<const uint8_t*>(&address.v4.sin_addr), 4}),
            ntohs(address.v4.sin_port)};
  }
  const std::span<const uint8_t> bytes = address.v6.sin6_addr.s6_addr;
  return {IpAddress::from_bytes(IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr) ? bytes.last(4) : bytes),
          ntohs(address.v6.sin6_port)};
}

}  // namespace shortpipe::os
