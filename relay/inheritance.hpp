#pragma once

#include <sys/socket.h>

#include "os/fd.hpp"
#include "tunnel/wire/parcel.hpp"

namespace shortpipe::relay {

using tunnel::ParcelWriter;
using tunnel::Record;

enum class PortUse : uint8_t { kLanes, kQuic, kForward, kHttp, kUdpForward };

// What the process before this one has handed over. Each part of a starting node takes its own, and makes
// what is not here. At a plain start it is empty.
//
// Until the hand-over is committed, that process may go on. So nothing here may be read, written or shut
// down.
class Inheritance {
 public:
  Inheritance() = default;
  // `before_change` tells that process that it will have to put the host's nftables tables back.
  Inheritance(std::vector<Record> records, std::vector<os::Fd> descriptors,
              std::function<void()> before_change);

  bool empty() const { return records_.empty(); }
  const std::vector<Record>& records() const { return records_; }
  const Record* find(Record::Kind kind) const;
  // Throws if there is none at that place.
  os::Fd take(uint32_t place);
  void announce_change() const;
  // Once the hand-over is committed: the listeners and legs that nobody has taken.
  void close_sockets();

  // A socket that is bound to `local`, and listens unless it is for UDP. Throws std::system_error.
  os::Fd listen(PortUse use, Endpoint& local, const std::function<void(const os::Fd&)>& prepare);

 private:
  struct Listener {
    PortUse use{};
    Endpoint local;
    os::Fd socket;
  };

  std::vector<Record> records_;
  std::vector<os::Fd> descriptors_;
  std::vector<Listener> listeners_;
  std::function<void()> before_change_;
};

inline void describe_listener(ParcelWriter& parcel, PortUse use, int socket) {
  parcel.add(Record::kListener, use, parcel.enclose(socket));
}

}  // namespace shortpipe::relay
