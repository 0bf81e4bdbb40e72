#include "tunnel/ip/make_packet.hpp"

#include <boost/endian/conversion.hpp>

#include "tunnel/ip/checksum.hpp"
#include "tunnel/ip/offsets.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

using Packet = std::vector<uint8_t>;

void append(Packet& packet, ByteView bytes) { packet.insert(packet.end(), bytes.begin(), bytes.end()); }

}  // namespace

Packet make_packet(const IpAddress& source, const IpAddress& destination, uint8_t protocol, Packet transport,
                   size_t checksum_at) {
  constexpr uint8_t kHopLimit = 64;
  Packet packet(kOffloadHeaderSize);
  if (source.is_v4()) {
    Writer{packet}(uint32_t{0x45000000}, uint32_t{0}, kHopLimit, protocol, uint16_t{0});
  } else {
    Writer{packet}(uint32_t{0x60000000}, uint16_t{0}, protocol, kHopLimit);
  }
  append(packet, source.bytes());
  append(packet, destination.bytes());
  const Space ip = Space(packet).subspan(kOffloadHeaderSize);
  resize_ip(ip, transport.size());
  const uint16_t pseudo_header =
      protocol == kIcmp ? 0 : pseudo_header_sum(ip.data(), protocol, transport.size());
  boost::endian::store_big_u16(&transport[checksum_at], ~ones_complement_sum(transport, pseudo_header));
  append(packet, transport);
  return packet;
}

Packet make_bare_tcp(const Endpoint& source, const Endpoint& destination, uint32_t sequence, uint8_t flags) {
  constexpr uint8_t kFiveWords = 0x50;
  Packet tcp;
  Writer{tcp}(source.port, destination.port, sequence, uint32_t{0}, kFiveWords, flags, uint16_t{UINT16_MAX},
              uint32_t{0});
  return make_packet(source.address, destination.address, kTcp, std::move(tcp), kTcpChecksum);
}

Packet make_syn(const Endpoint& source, const Endpoint& destination, uint32_t sequence) {
  return make_bare_tcp(source, destination, sequence, kTcpSyn);
}

Packet make_datagram(const Endpoint& source, const Endpoint& destination, ByteView payload) {
  Packet udp;
  Writer{udp}(source.port, destination.port, static_cast<uint16_t>(8 + payload.size()), uint16_t{0});
  append(udp, payload);
  return make_packet(source.address, destination.address, kUdp, std::move(udp), 6);
}

}  // namespace shortpipe::tunnel
