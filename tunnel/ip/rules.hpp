#pragma once

#include "tunnel/context.hpp"
#include "tunnel/ip/address_plan.hpp"
#include "tunnel/ip/ip_packet.hpp"

namespace shortpipe::tunnel {

// What a rule can match of the packet that starts a conversation.
struct Opener {
  static Opener of(const IpPacket& packet) { return {packet.tuple, packet.has_ports, packet.dscp}; }

  Tuple tuple;
  bool has_ports = false;
  uint8_t dscp = 0;
};

// This node's own rules, for the conversations that enter here and for those that leave here.
class Rules {
 public:
  Rules(Context& context, const AddressPlan& addresses) : context_(context), addresses_(addresses) {}

  const std::vector<Rule>& all() const { return context_.settings.rules; }
  bool matches(const Rule& rule, const Opener& opener) const;
  bool allows(const Opener& opener) const { return rejecting(opener) == nullptr; }
  // The same, but it counts a rejection, and tells of it.
  bool admit(const Opener& opener, NodeId entry);

 private:
  const Rule* rejecting(const Opener& opener) const;

  Context& context_;
  const AddressPlan& addresses_;
  const NodeId self_ = node_id(context_.settings.self);
  NoticeLimit notices_;
  uint64_t untold_ = 0;
};

}  // namespace shortpipe::tunnel
