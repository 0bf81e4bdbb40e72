#pragma once

#include <boost/endian/conversion.hpp>

#include "tests/sim/network.hpp"
#include "tunnel/ip/ip_packet.hpp"
#include "tunnel/ip/make_packet.hpp"

namespace shortpipe::sim {

// Hosts at 10.0.N.1 that send each other numbered UDP packets, and check those that come.
class Hosts {
 public:
  using Packet = std::vector<uint8_t>;

  // Without `rules`, the file allows everything.
  explicit Hosts(Network& network, std::vector<Rule> rules = {{.mode = Mode::kSplit}}) : network_(network) {
    network.file.rules = std::move(rules);
    network.reload_all();
    network.on_packet = [this](ByteView bytes) {
      const Packet packet(bytes.begin(), bytes.end());
      if (under_way_.erase(packet) > 0) {
        ++arrived;
      } else {
        others.push_back(packet);
      }
    };
  }

  static IpAddress address_of(size_t node) { return {Family::kIpv4, {10, 0, static_cast<uint8_t>(node), 1}}; }

  Packet make(size_t from, size_t to, uint16_t source_port = 1000, uint16_t port = 2000, size_t size = 100) {
    Packet udp(8 + size, 'x');
    boost::endian::store_big_u16(udp.data(), source_port);
    boost::endian::store_big_u16(&udp[2], port);
    boost::endian::store_big_u32(&udp[4], udp.size() << 16);
    boost::endian::store_big_u32(&udp[8], ++made_);
    return tunnel::make_packet(address_of(from), address_of(to), tunnel::kUdp, std::move(udp), 6);
  }
  void send(size_t from, const Packet& packet) {
    under_way_.insert(packet);
    network_.node(from).receive_from_host(packet);
  }
  // Whether it arrives.
  bool passes(size_t from, size_t to, uint16_t source_port = 1000, uint16_t port = 2000) {
    const size_t before = arrived;
    send(from, make(from, to, source_port, port));
    network_.run_for(500ms);
    return arrived > before;
  }

  size_t arrived = 0;
  std::vector<Packet> others;  // that reached a host, but were not sent so, or had come before

 private:
  Network& network_;
  std::set<Packet> under_way_;
  uint32_t made_ = 0;
};

}  // namespace shortpipe::sim
