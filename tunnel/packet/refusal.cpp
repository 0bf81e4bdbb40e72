#include "tunnel/packet/refusal.hpp"

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

using Packet = std::vector<uint8_t>;

uint32_t sum_words(ByteView bytes) {
  uint32_t sum = 0;
  for (size_t i = 0; i < bytes.size(); ++i) sum += i % 2 == 0 ? bytes[i] << 8 : bytes[i];
  return sum;
}

void store_checksum(uint32_t sum, uint8_t* field) {
  while (sum > 0xffff) sum = (sum & 0xffff) + (sum >> 16);
  field[0] = static_cast<uint8_t>(~sum >> 8);
  field[1] = static_cast<uint8_t>(~sum);
}

void append(Packet& packet, ByteView bytes) { packet.insert(packet.end(), bytes.begin(), bytes.end()); }

// Wraps a transport header in an IP header.
Packet wrap(const IpAddress& source, const IpAddress& destination, uint8_t protocol, Packet transport,
            size_t checksum_at) {
  constexpr uint8_t kHopLimit = 64;
  const auto size = static_cast<uint16_t>(transport.size());
  const uint32_t pseudo_header = sum_words(source.bytes()) + sum_words(destination.bytes()) + protocol + size;
  store_checksum(sum_words(transport) + (protocol == kIcmp ? 0 : pseudo_header), &transport[checksum_at]);

  Packet packet(kOffloadHeaderSize);
  if (source.is_v4()) {
    Writer{packet}(uint16_t{0x4500}, static_cast<uint16_t>(size + 20), uint32_t{0}, kHopLimit, protocol,
                   uint16_t{0});
  } else {
    Writer{packet}(uint32_t{0x60000000}, size, protocol, kHopLimit);
  }
  append(packet, source.bytes());
  append(packet, destination.bytes());
  if (source.is_v4()) store_checksum(sum_words(packet), &packet[kOffloadHeaderSize + 10]);
  append(packet, transport);
  return packet;
}

bool is_reset(const IpPacket& packet) {
  return packet.tuple.protocol == kTcp && packet.transport.size() >= 20 && (packet.transport[13] & 0x04) != 0;
}

Packet reset(const IpPacket& syn) {
  constexpr uint16_t kFiveWordsResetAck = 0x5014;
  Packet tcp;
  Writer{tcp}(syn.tuple.destination.port, syn.tuple.source.port, uint32_t{0}, syn.tcp_sequence() + 1,
              kFiveWordsResetAck, uint16_t{0}, uint32_t{0});
  return wrap(syn.tuple.destination.address, syn.tuple.source.address, kTcp, std::move(tcp), 16);
}

Packet unreachable(const IpPacket& packet, const IpAddress& from, uint8_t ipv4_code, uint8_t ipv6_code) {
  constexpr size_t kMostQuoted = 512;
  const bool v4 = packet.tuple.source.address.is_v4();
  Packet icmp;
  Writer{icmp}(static_cast<uint8_t>(v4 ? 3 : 1), v4 ? ipv4_code : ipv6_code, uint16_t{0}, uint32_t{0});
  append(icmp, packet.ip().first(std::min(packet.ip().size(), kMostQuoted)));
  return wrap(from, packet.tuple.source.address, v4 ? kIcmp : kIcmp6, std::move(icmp), 2);
}

}  // namespace

std::vector<uint8_t> make_refusal(const IpPacket& packet, Cause cause,
                                  const std::optional<IpAddress>& router) {
  // RFC 1122, 3.2.2: no error about an error, nor about any fragment but the first. A reset is an error too.
  if (packet.is_icmp_error() || packet.is_later_fragment || is_reset(packet)) return {};
  const IpAddress& destination = packet.tuple.destination.address;
  const IpAddress reporter = router.value_or(destination);
  switch (cause) {
    case Cause::kTimedOut:
    case Cause::kUnknownFlow:  // the far edge has lost track, and will take the repeated SYN
      return {};
    case Cause::kNetworkUnreachable:
      return unreachable(packet, reporter, 0, 0);
    case Cause::kHostUnreachable:
      return unreachable(packet, reporter, 1, 3);
    case Cause::kProhibited:
      return unreachable(packet, reporter, 13, 1);
    default:
      return packet.is_syn() ? reset(packet) : unreachable(packet, destination, 3, 4);
  }
}

}  // namespace shortpipe::tunnel
