#pragma once

#include "tunnel/flow/flow_table.hpp"
#include "tunnel/gateway/conversations.hpp"
#include "tunnel/gateway/copies.hpp"
#include "tunnel/gateway/orphans.hpp"
#include "tunnel/gateway/policy.hpp"

namespace shortpipe::tunnel {

// Where packets enter and leave the network. A SYN becomes a split flow; the rest is carried whole.
class Gateway {
 public:
  Gateway(Context& context, const AddressPlan& addresses, Rules& rules, Mesh& mesh, Sites& sites,
          Sealing& sealing, FlowTable& flows, Host& host)
      : context_(context),
        addresses_(addresses),
        rules_(rules),
        mesh_(mesh),
        sites_(sites),
        sealing_(sealing),
        router_(mesh.router()),
        flows_(flows),
        host_(host) {
    flows.on_orphaned = [this](const Flow& flow) { note_orphan(flow); };
  }

  void from_host(ByteView bytes);
  void from_chain(const Frame& frame);
  void tick() {
    conversations_.expire_some(context_.now);
    fragmented_.expire_some(context_.now);
    admitted_fragments_.expire_some(context_.now);
    probe_orphans();
  }
  // The node's own addresses, from which it reports what a router would, such as a missing path.
  void report_errors_from(std::vector<IpAddress> ips) { own_ips_ = std::move(ips); }

  // For UDP forwards.
  void send_datagram(const DatagramKey& key, ByteView payload, NodeId exit, const Treatment& treatment);
  void answer_datagram(const DatagramKey& key, ByteView payload);
  uint64_t list_datagrams(uint64_t cursor, std::vector<FlowSnapshot>& flows);

  Ruling rule_on(const Opener& opener, NodeId entry);

  void describe(ParcelWriter& parcel) const;
  void resume(const Record& record);

 private:
  // `holders` counts the edges of the site that have had the packet, this one too.
  void take(const IpPacket& packet, uint64_t holders);
  bool pass_to_partner(const IpPacket& packet, uint64_t holders);
  static bool is_of_forward(const Tuple& tuple);
  void carry_datagram(const Tuple& tuple, ByteView payload, Conversation& conversation);
  void deliver_datagram(const IpPacket& packet, const Frame& frame);
  void from_partner(const Frame& frame);
  void note_orphan(const Flow& flow);
  void probe_orphans();
  bool reset_orphan(const IpPacket& packet, const Frame& frame);
  void answer_edge(const std::vector<uint8_t>& answer, const IpPacket& packet, const Frame& frame);
  bool may_pass(const IpPacket& packet, NodeId entry, NodeId exit) const;
  Conversation* known_conversation(const IpPacket& packet);
  void start(const IpPacket& packet, const Place& exits);
  void choose_paths(Conversation& conversation, const Treatment& treatment);
  const std::optional<Route>& route_of(Conversation& conversation);
  void carry(const IpPacket& packet, Conversation& conversation);
  uint64_t label_of(const Tuple& tuple) const;
  void send_in_pieces(Frame frame);
  void duplicate(Frame frame, const RouteChoice& choice);
  bool may_report_on(const Tuple& cause) const;
  bool admit(const IpPacket& packet, NodeId entry);
  void send_refusal(const IpPacket& packet, const Frame& frame);
  void prepare_reply(const IpPacket& packet, const Frame& frame);
  void refuse(const IpPacket& packet, Cause cause, uint64_t& counter);
  void answer_host(const IpPacket& packet, Cause cause);

  Context& context_;
  const AddressPlan& addresses_;
  Rules& rules_;
  Mesh& mesh_;
  Sites& sites_;
  Sealing& sealing_;
  Router& router_;
  FlowTable& flows_;
  Host& host_;
  std::vector<IpAddress> own_ips_;
  uint64_t secret_ = context_.pseudonyms.of({});
  Conversations conversations_{secret_};
  Conversations fragmented_{secret_};  // by fragment identifier, since only the first fragment has the ports
  Conversations admitted_fragments_{secret_};  // the same, for those that leave the network here
  Copies copies_;
  Orphans orphans_{secret_};
};

}  // namespace shortpipe::tunnel
