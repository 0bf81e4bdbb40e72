#pragma once

#include <vector>

#include "tunnel/ip/ip_packet.hpp"

namespace shortpipe::tunnel {

// Puts an offload header and an IP header before `transport`, and fills in its checksum.
std::vector<uint8_t> make_packet(const IpAddress& source, const IpAddress& destination, uint8_t protocol,
                                 std::vector<uint8_t> transport, size_t checksum_at);

// A TCP packet with no data. Its acknowledgement number is 0.
std::vector<uint8_t> make_bare_tcp(const Endpoint& source, const Endpoint& destination, uint32_t sequence,
                                   uint8_t flags);
std::vector<uint8_t> make_syn(const Endpoint& source, const Endpoint& destination, uint32_t sequence);
std::vector<uint8_t> make_datagram(const Endpoint& source, const Endpoint& destination, ByteView payload);

}  // namespace shortpipe::tunnel
