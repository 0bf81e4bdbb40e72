#include <boost/endian/conversion.hpp>

#include "tunnel/gateway/gateway.hpp"
#include "tunnel/ip/make_packet.hpp"
#include "tunnel/ip/offsets.hpp"

// What a gateway does because a site has several edges.
namespace shortpipe::tunnel {

// A host sends to whichever edge is its gateway now, which need not be the one that has its connection. So a
// packet that this edge does not know goes round the site's edges, and the last one treats it as new.
bool Gateway::pass_to_partner(const IpPacket& packet, uint64_t holders) {
  const Place& site = addresses_.owners_of(packet.tuple.source.address);
  const Place& edges = site.has(router_.self()) ? site : addresses_.site_of(router_.self());
  if (holders >= edges.nodes.size()) return false;
  const bool may_be_theirs = packet.is_syn()
                                 ? context_.leaving
                                 : packet.tuple.protocol == kTcp || !rules_.allows(Opener::of(packet));
  const std::optional<NodeId> partner =
      may_be_theirs ? sites_.next_partner(edges, !packet.is_syn()) : std::nullopt;
  if (!partner) return false;
  ++context_.counters.packets_to_partner;
  send_in_pieces({.type = FrameType::kPacket,
                  .flags = kFromHost,
                  .route = router_.pick(*partner).value(),
                  .flow = {router_.self(), holders, label_of(packet.tuple)},
                  .body = Slice(packet.bytes, context_.memory),
                  .account = {.host = context_.hosts.enter(packet.tuple.source.address, true)},
                  .edge = partner});
  return true;
}

void Gateway::from_partner(const Frame& frame) {
  const std::optional<IpPacket> packet = IpPacket::parse(frame.body.view());
  if (!packet || !addresses_.site_of(router_.self()).has(frame.flow.origin)) {
    ++context_.counters.spoofed;
  } else if (!host_.pass_to_leg(*packet)) {
    take(*packet, std::min<uint64_t>(frame.flow.incarnation, kMaxNodes) + 1);
  }
}

void Gateway::note_orphan(const Flow& flow) {
  const Open& request = flow.request();
  const Tuple to_server{kTcp, request.source, request.destination};
  if (request.forward.empty())
    orphans_.add(flow.is_origin() ? to_server : to_server.reversed(), context_.now);
}

void Gateway::probe_orphans() {
  for (const Tuple& tuple : orphans_.take_due(context_.now)) {
    const Place& edges = addresses_.owners_of(tuple.destination.address);
    if (edges.nodes.size() < 2) continue;
    const NodeId edge = sites_.pick(edges, 0);
    const std::optional<Route> route = router_.pick(edge);
    if (!route) continue;
    sealing_.send({.type = FrameType::kPacket,
                   .route = *route,
                   .flow = {.origin = router_.self(), .number = label_of(tuple)},
                   .body = Slice(make_bare_tcp(tuple.source, tuple.destination, 0, kTcpAck), context_.memory),
                   .edge = edge});
  }
}

bool Gateway::reset_orphan(const IpPacket& packet, const Frame& frame) {
  const Tuple& tuple = packet.tuple;
  if (tuple.protocol != kTcp || packet.transport.size() < kTcpHeaderSize ||
      !orphans_.settle(tuple.reversed()))
    return false;
  const uint8_t flags = packet.transport[kTcpFlags];
  if ((flags & kTcpSyn) != 0) return false;
  if ((flags & kTcpReset) == 0) {
    const uint32_t expected = boost::endian::load_big_u32(&packet.transport[kTcpAcknowledged]);
    answer_edge(make_bare_tcp(tuple.destination, tuple.source, expected, kTcpReset), packet, frame);
  }
  return true;
}

}  // namespace shortpipe::tunnel
