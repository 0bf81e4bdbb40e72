#pragma once

#include <unordered_map>

#include "crypto/identity.hpp"
#include "os/udp.hpp"
#include "runtime/loop.hpp"

namespace shortpipe::relay::quic {

class PortUser;

// What all of a node's QUIC lanes use in turn.
struct Shared {
  Loop& loop;
  const crypto::Identity& identity;
  MemoryBudget& memory;
  const Time& now;  // of the loop's turn
  os::UdpReader reader;
  os::UdpWriter writer;
  std::vector<PortUser*> users;

  // Called at each turn of the loop. Returns when the next is wanted.
  std::optional<Time> serve() const;
};

// A connection, as its port sees it.
class PortUser {
 public:
  virtual ~PortUser() = default;
  virtual void on_packet(const os::UdpPath& path, ByteView packet) = 0;
  // Runs its timers and sends what is due. Returns when that is next needed.
  virtual std::optional<Time> serve() = 0;
};

// A UDP socket, and the connections that share it. A packet finds its own by identifier, whatever its source.
class Port {
 public:
  struct Handlers {
    std::function<void(const os::UdpPath&, ByteView packet)> on_stray;
    std::function<void(int error)> on_error;
  };

  Port(Shared& shared, os::Fd socket, Handlers handlers);

  const os::Fd& fd() const { return watch_.fd(); }
  void enter(uint64_t id, PortUser& user) { users_[id] = &user; }
  void leave(uint64_t id) { users_.erase(id); }
  void leave(const PortUser& user);
  // Returns whether it belongs to a connection.
  bool deliver(const os::UdpPath& path, ByteView packet);
  // Sends what is in the shared writer.
  void send(const os::UdpPath& path, unsigned interface = 0);

 private:
  void read_some();

  Shared& shared_;
  Watch watch_;
  Handlers handlers_;
  std::unordered_map<uint64_t, PortUser*> users_;
  bool has_gso_ = true;
};

}  // namespace shortpipe::relay::quic
