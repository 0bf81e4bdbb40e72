#include "relay/leg/source_ports.hpp"

#include <netinet/in.h>

#include <bit>
#include <fstream>

#include "os/socket.hpp"
#include "runtime/log.hpp"

namespace shortpipe::relay {

constexpr Duration kTimeWait = 1min;
// The port's last connection may still be closing, or another program may have taken it.
constexpr size_t kMostTries = 4;
// After a search of the whole range has failed.
constexpr Duration kSearchPause = 250ms;

void shorten_port_search(const os::Fd& socket) {
  constexpr int kLocalPortRange = 51;  // IP_LOCAL_PORT_RANGE. Before Linux 6.8 this changes nothing.
  constexpr uint32_t kAllAllowed = 0xffff'0001;
  os::set_option(socket, IPPROTO_IP, kLocalPortRange, kAllAllowed);
}

size_t SourcePorts::count_ports() {
  size_t first = 32768;
  size_t last = 60999;
  std::ifstream("/proc/sys/net/ipv4/ip_local_port_range") >> first >> last;
  return last - first + 1;
}

SourcePorts::Target& SourcePorts::find(const Endpoint& target) {
  const Time now = clock_now();
  if (now - swept_at_ > kTimeWait) {
    swept_at_ = now;
    std::erase_if(targets_, [&](const auto& entry) {
      return entry.second.released.empty() || now - entry.second.released.back().first > kTimeWait;
    });
  }
  Target& found = targets_[target];
  while (!found.released.empty() && now - found.released.front().first > kTimeWait)
    found.released.pop_front();
  return found;
}

os::Fd SourcePorts::dial(const Endpoint& target, const Prepare& prepare, uint64_t& refusals) {
  Target& known = find(target);
  const auto dial_from = [&](uint16_t port) {
    return dial_tcp(target, [&](const os::Fd& socket) {
      os::set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
      if (port == 0) shorten_port_search(socket);
      return prepare(socket) && (port == 0 || os::bind_to(socket, {{target.address.family}, port}));
    });
  };
  const auto lacks_port = [](const os::Fd& socket) {
    return !socket && (errno == EADDRNOTAVAIL || errno == EADDRINUSE);
  };

  const bool is_exhausted = clock_now() < known.exhausted_until;
  for (size_t tries = 0; tries < kMostTries && known.released.size() > (is_exhausted ? 0 : reuse_from_);
       ++tries) {
    const uint16_t port = known.released.front().second;
    known.released.pop_front();
    if (os::Fd socket = dial_from(port); !lacks_port(socket)) return socket;
  }
  if (!is_exhausted) {
    os::Fd socket = dial_from(0);
    // The same error means that the host has no address of that family. A datagram socket tells the two
    // apart.
    if (!lacks_port(socket) || !os::start_connecting(os::udp_socket(target.address.family), target))
      return socket;
    known.exhausted_until = clock_now() + kSearchPause;
    if (!known.released.empty()) return dial(target, prepare, refusals);
  }
  if (std::has_single_bit(++refusals)) {
    log::warn(
        "no source port is free towards {}: {} connection(s) refused so far; widen "
        "net.ipv4.ip_local_port_range",
        to_string(target), refusals);
  }
  errno = EADDRNOTAVAIL;
  return {};
}

void SourcePorts::release(const Endpoint& target, uint16_t port) {
  find(target).released.emplace_back(clock_now(), port);
}

}  // namespace shortpipe::relay
