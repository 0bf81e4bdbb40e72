#include "relay/edge/address_watch.hpp"

#include <fcntl.h>

#include <algorithm>

namespace shortpipe::relay {

AddressWatch::AddressWatch(Loop& loop, const IpAddress& address, std::function<void(bool)> tell)
    : address_(address),
      tell_(std::move(tell)),
      watch_(loop, os::Fd(os::checked(fcntl(notices_.descriptor(), F_DUPFD_CLOEXEC, 0), "watch netlink"))) {
  look();
  read_notices();
}

void AddressWatch::read_notices() {
  const os::NetlinkWatch::Changes changes = notices_.read();
  if (changes.unknown || !changes.devices.empty()) look();
  watch_.wait(Watch::kReadable, [this] { read_notices(); });
}

void AddressWatch::look() {
  tell_(std::ranges::count(netlink_.addresses(), address_, &os::AssignedAddress::address) > 0);
}

}  // namespace shortpipe::relay
