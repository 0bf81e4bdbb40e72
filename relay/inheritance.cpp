#include "relay/inheritance.hpp"

#include <algorithm>
#include <climits>
#include <stdexcept>

#include "os/socket.hpp"

namespace shortpipe::relay {

Inheritance::Inheritance(std::vector<Record> records, std::vector<os::Fd> descriptors,
                         std::function<void()> before_change)
    : records_(std::move(records)),
      descriptors_(std::move(descriptors)),
      before_change_(std::move(before_change)) {
  for (const Record& record : records_) {
    if (record.kind != Record::kListener) continue;
    PortUse use{};
    uint32_t place = 0;
    record.read(use, place);
    os::Fd socket = take(place);
    const Endpoint local = os::local_endpoint(socket);
    listeners_.push_back({use, local, std::move(socket)});
  }
}

const Record* Inheritance::find(Record::Kind kind) const {
  const auto found = std::ranges::find(records_, kind, &Record::kind);
  return found != records_.end() ? &*found : nullptr;
}

os::Fd Inheritance::take(uint32_t place) {
  if (place >= descriptors_.size() || !descriptors_[place])
    throw std::runtime_error("a descriptor that was handed over is missing");
  return std::move(descriptors_[place]);
}

void Inheritance::close_sockets() {
  listeners_.clear();
  for (os::Fd& descriptor : descriptors_) {
    int type = 0;
    socklen_t size = sizeof type;
    if (descriptor && getsockopt(descriptor.get(), SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
        type == SOCK_STREAM)
      descriptor = os::Fd();
  }
}

void Inheritance::announce_change() const {
  if (before_change_) before_change_();
}

os::Fd Inheritance::listen(PortUse use, Endpoint& local, const std::function<void(const os::Fd&)>& prepare) {
  const bool is_udp = use == PortUse::kQuic || use == PortUse::kUdpForward;
  os::Fd socket = os::listening_socket(local, is_udp ? SOCK_DGRAM : SOCK_STREAM);
  std::vector<const os::Fd*> sharing;
  for (Listener& old : listeners_) {
    if (!old.socket || old.local.port != local.port) continue;
    if (old.use == use && old.local == local) {
      prepare(old.socket);
      return std::move(old.socket);
    }
    sharing.push_back(&old.socket);
  }
  // The port stays bound to its old address until the old process is gone.
  if (!sharing.empty()) sharing.push_back(&socket);
  const auto share = [&](int on) {
    for (const os::Fd* each : sharing) os::set_option(*each, SOL_SOCKET, SO_REUSEPORT, on);
  };
  prepare(socket);
  share(1);
  const bool is_bound = os::bind_to(socket, local) && (is_udp || ::listen(socket.get(), INT_MAX) == 0);
  const int error = errno;
  share(0);
  errno = error;
  if (!is_bound)
    os::throw_errno((use == PortUse::kQuic ? "listen for QUIC on UDP "
                     : is_udp              ? "listen on UDP "
                                           : "listen on ") +
                    to_string(local));
  return socket;
}

}  // namespace shortpipe::relay
