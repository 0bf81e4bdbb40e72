#include "tunnel/ip/ecn.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "tunnel/ip/ip_packet.hpp"
#include "tunnel/ip/offsets.hpp"

namespace shortpipe::tunnel {

using namespace boost::endian;

static bool is_ipv4(uint16_t first_word) { return first_word >> 12 == 4; }
static uint16_t ecn_bits_in(uint16_t first_word) { return is_ipv4(first_word) ? 0x0003 : 0x0030; }

bool is_ecn_capable(ByteView packet) {
  if (packet.size() < kOffloadHeaderSize + kIpv4HeaderSize) return false;
  const uint16_t first_word = load_big_u16(&packet[kOffloadHeaderSize]);
  return (first_word & ecn_bits_in(first_word)) != 0;
}

std::optional<Slice> mark_congestion(const Slice& packet, MemoryBudget& memory) {
  if (!is_ecn_capable(packet.view()) || !IpPacket::parse(packet.view())) return std::nullopt;
  const uint16_t first_word = load_big_u16(&packet.view()[kOffloadHeaderSize]);
  const uint16_t ecn_bits = ecn_bits_in(first_word);

  auto [marked, space] = Slice::allocate(packet.size(), memory);
  std::copy_n(packet.view().data(), packet.size(), space.data());
  uint8_t* const ip = &space[kOffloadHeaderSize];
  store_big_u16(ip, first_word | ecn_bits);
  if (is_ipv4(first_word)) {
    // RFC 1624.
    const uint32_t sum = static_cast<uint16_t>(~load_big_u16(ip + kIpv4Checksum)) + (ecn_bits & ~first_word);
    store_big_u16(ip + kIpv4Checksum, ~(sum + (sum >> 16)));
  }
  return std::move(marked);
}

}  // namespace shortpipe::tunnel
