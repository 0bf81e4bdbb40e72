#pragma once

#include "config/network.hpp"
#include "os/udp.hpp"
#include "relay/forward/dead_targets.hpp"
#include "relay/forward/udp_conversations.hpp"
#include "relay/inheritance.hpp"

namespace shortpipe::tunnel {
class Node;
}

namespace shortpipe::relay {

// The UDP forwards that leave at this node. Each client gets a socket of its own, so that the target can tell
// them apart.
class UdpExits {
 public:
  UdpExits(Loop& loop, tunnel::Node& node, Inheritance& inheritance);

  void set(const std::vector<config::Forward>& forwards);
  // Returns whether such a forward enters at `origin`.
  bool deliver(const tunnel::DatagramKey& key, ByteView payload, tunnel::NodeId origin);
  uint64_t list(uint64_t cursor, const ListDatagrams& add);
  void describe(ParcelWriter& parcel) const;

 private:
  struct Target {
    HostPort name;
    std::vector<HostPort> untried;
    std::vector<IpAddress> addresses;  // of `name`, and untried
    std::optional<Lookup> lookup;
    std::optional<Watch> socket;
    Endpoint remote;
    // The first datagrams, until the target has answered. The next one gets them, if this one refuses.
    std::vector<std::vector<uint8_t>> opening;
    bool has_answered = false;
  };
  using Conversation = UdpConversations<Target>::Conversation;

  void try_next(Conversation& conversation);
  bool connect(Conversation& conversation, const Endpoint& remote);
  void watch(Conversation& conversation, os::Fd socket);
  void read(Conversation& conversation);
  void on_refused(Conversation& conversation);

  Loop& loop_;
  tunnel::Node& node_;
  std::map<uint64_t, config::Forward> forwards_;  // as DatagramKey names them
  DeadTargets dead_;
  UdpConversations<Target> conversations_;
  std::optional<os::UdpReader> reader_;
};

}  // namespace shortpipe::relay
