#pragma once

#include "os/netlink.hpp"
#include "runtime/loop.hpp"

namespace shortpipe::relay {

// Tells whether the host has an address, at once and whenever that may have changed.
class AddressWatch {
 public:
  AddressWatch(Loop& loop, const IpAddress& address, std::function<void(bool is_held)> tell);

 private:
  void read_notices();
  void look();

  IpAddress address_;
  std::function<void(bool)> tell_;
  os::Netlink netlink_;
  os::NetlinkWatch notices_;
  Watch watch_;
};

}  // namespace shortpipe::relay
