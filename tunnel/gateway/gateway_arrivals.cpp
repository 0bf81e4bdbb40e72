#include "tunnel/gateway/gateway.hpp"
#include "tunnel/ip/refusal.hpp"

// The packets that leave the network at this edge.
namespace shortpipe::tunnel {

void Gateway::from_chain(const Frame& frame) {
  if (!sealing_.is_from(frame, frame.flow.origin)) return;
  if (frame.has(kFromHost)) return from_partner(frame);
  const ByteView body = frame.body.view();
  const size_t number_size = frame.has(kDuplicated) ? std::min(body.size(), Copies::kNumberSize) : 0;
  const std::optional<IpPacket> packet = IpPacket::parse(body.first(body.size() - number_size));
  if (!packet || !(is_of_forward(packet->tuple) || may_pass(*packet, frame.flow.origin, router_.self()))) {
    ++context_.counters.spoofed;
    return;
  }
  if (frame.has(kDuplicated) && !copies_.is_first(frame.flow, body)) {
    ++context_.counters.copies_dropped;
    return;
  }
  if (is_of_forward(packet->tuple)) return deliver_datagram(*packet, frame);
  if (reset_orphan(*packet, frame)) return;
  if (!admit(*packet, frame.flow.origin)) return send_refusal(*packet, frame);
  if (!packet->quoted && !packet->is_later_fragment) prepare_reply(*packet, frame);
  ++context_.counters.packets_received;
  host_.deliver(packet->bytes);
}

// By this edge's own rules, whatever the other's file says.
bool Gateway::admit(const IpPacket& packet, NodeId entry) {
  const Time now = context_.now;
  if (rules_.all().empty() ||
      (packet.is_later_fragment && admitted_fragments_.find(fragment_key(packet), now) != nullptr))
    return true;
  const Tuple own = packet.quoted.value_or(packet.tuple.reversed());
  const bool is_known =
      !packet.is_syn() && !packet.is_later_fragment && conversations_.find(own, now) != nullptr;
  if (!is_known && !(packet.quoted && may_report_on(own)) && !rules_.admit(Opener::of(packet), entry))
    return false;
  if (packet.fragment_id && !packet.is_later_fragment)
    admitted_fragments_.remember(fragment_key(packet), {}, now);
  return true;
}

// An error about a split flow, whose packets were never seen here.
bool Gateway::may_report_on(const Tuple& cause) const {
  return cause.protocol == kTcp && (rules_.allows({cause, true}) || rules_.allows({cause.reversed(), true}));
}

void Gateway::send_refusal(const IpPacket& packet, const Frame& frame) {
  // After a restart, this may be a reply on a connection that the next packet from here makes known again.
  if (packet.tuple.protocol == kTcp && !packet.is_syn()) return;
  answer_edge(make_refusal(packet, Cause::kRefused, std::nullopt), packet, frame);
}

void Gateway::answer_edge(const std::vector<uint8_t>& answer, const IpPacket& packet, const Frame& frame) {
  if (answer.empty()) return;
  sealing_.send({.type = FrameType::kPacket,
                 .flags = kLight,
                 .route = frame.route.reversed(),
                 .flow = {.origin = router_.self(), .number = label_of(packet.tuple.reversed())},
                 .body = Slice(answer, context_.memory),
                 .account = frame.account,
                 .edge = frame.flow.origin});
}

void Gateway::prepare_reply(const IpPacket& packet, const Frame& frame) {
  const Tuple tuple = packet.tuple.reversed();
  const NodeId origin = frame.flow.origin;
  Conversation* reply = conversations_.find(tuple, context_.now);
  if (reply == nullptr) {
    reply = &conversations_.remember(tuple, {.exit = origin, .label = label_of(tuple), .is_reply = true},
                                     context_.now);
    context_.hosts.learn(frame.account.host, packet.tuple.source.address);
  }
  if (!reply->is_reply) return;
  reply->redirect(origin);
  reply->account = frame.account;
  if (const Route back = frame.route.reversed(); reply->path != back) {
    reply->path = back;
    reply->checked_at.reset();
  }
  const Paths paths = frame.has(kDuplicated) ? Paths::kDuplicate
                      : frame.has(kBonded)   ? Paths::kBond
                                             : Paths::kBest;
  if (std::exchange(reply->paths, paths) == paths) return;
  // It picks its own two, since the other edge may send nothing more.
  reply->choice =
      paths == Paths::kDuplicate
          ? router_.choice(origin, apply_rules(rules_, Opener::of(packet), router_, origin).chain, paths)
          : nullptr;
}

}  // namespace shortpipe::tunnel
