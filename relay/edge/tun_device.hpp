#pragma once

#include "base/slice.hpp"
#include "os/netlink.hpp"
#include "runtime/loop.hpp"

namespace shortpipe::relay {

// Something that an edge relies on, which another program has removed or changed.
struct Damage {
  enum Kind { kDevice, kLinkState, kSetting, kFilter, kAddress, kRoute, kRule, kTable };
  Kind kind{};
  std::string what;
};

// One of an edge's two TUN devices. Whoever holds the first is the only edge in its network namespace.
class TunDevice {
 public:
  using OnPacket = std::function<void(ByteView)>;
  // Makes the device, unless it is `inherited`. Throws an error that names the likely cause.
  TunDevice(Loop& loop, os::Netlink& netlink, os::Device settings, os::Fd inherited, OnPacket on_packet);

  int descriptor() const { return watch_->fd().get(); }
  int index() const { return wanted_.index; }
  void write(ByteView packet);
  // Reads what waits, up to a turn's worth.
  void read_some();

  std::optional<Damage> find_damage() const;
  // Makes it anew if it is gone, and then its index is another.
  void restore();

 private:
  void open(os::Fd device);
  std::map<int, uint32_t> ipv4_options() const;
  bool lacks_ipv6() const;

  Loop& loop_;
  os::Netlink& netlink_;
  os::Device wanted_;
  OnPacket on_packet_;
  std::optional<Watch> watch_;
  std::vector<uint8_t> buffer_;
};

// Creates a TUN, or throws an error that names the likely cause.
os::Fd open_own_tun(const std::string& name);

}  // namespace shortpipe::relay
