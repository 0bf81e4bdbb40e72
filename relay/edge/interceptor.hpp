#pragma once

#include <unordered_map>

#include "relay/edge/server_legs.hpp"
#include "relay/edge/setup_keeper.hpp"
#include "relay/edge/syn_backlog.hpp"
#include "runtime/listener.hpp"
#include "tunnel/counters.hpp"
#include "tunnel/flow/leg.hpp"
#include "tunnel/ip/joiner.hpp"

namespace shortpipe::relay {

// Takes traffic off the wire, and sorts it: what belongs to a leg goes to that, and the rest to the network.
class Interceptor {
 public:
  using OnPacket = std::function<void(ByteView)>;
  // `on_new_survey` is called when the host has changed around the edge.
  Interceptor(Loop& loop, tunnel::Counters& counters, Inheritance& inheritance, OnPacket on_packet,
              Callback on_new_survey);

  // Sets the host up for the role, at start and at each change. If this throws, the earlier role stands.
  void take(const EdgeRole& role);

  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn);
  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, bool masqueraded);
  std::unique_ptr<tunnel::Leg> resume(const LegState& state, Inheritance& inheritance);
  // Returns whether the packet, from a host, was for a leg.
  bool pass_to_leg(const tunnel::IpPacket& packet);
  // A TCP packet may wait for the next of its conversation, until `flush`.
  void deliver(ByteView packet);
  void flush() { joiner_.flush(); }

  void describe(ParcelWriter& parcel) const;

  HostSetup& setup() { return setup_; }
  std::string fault() const { return keeper_ ? keeper_->fault() : ""; }

 private:
  class ClientLeg;

  void from_host(ByteView bytes);
  void add_listener(std::map<Family, Listener>& to, Family family, os::Fd socket);
  void accept(os::Fd socket, const Endpoint& client);

  Loop& loop_;
  tunnel::Counters& counters_;
  OnPacket on_packet_;
  Callback on_new_survey_;
  std::unordered_map<tunnel::Tuple, ClientLeg*, tunnel::TupleHash> clients_;
  LegTuples legs_;
  ServerLegs server_legs_{loop_, legs_};
  SynBacklog backlog_;
  HostSetup setup_;
  tunnel::Joiner joiner_{[this](ByteView packet) { setup_.send_to_host(packet); }};
  std::map<Family, Listener> listeners_;  // which held SYNs are handed to
  std::optional<SetupKeeper> keeper_;
};

}  // namespace shortpipe::relay
