#include "tunnel/gateway/gateway.hpp"

#include <bit>

#include "tunnel/ip/refusal.hpp"
#include "tunnel/ip/super_packet.hpp"

namespace shortpipe::tunnel {

// Hosts start at 64 or more, and traceroute stops at 30. Its SYNs must go as packets to meet each router.
constexpr uint8_t kLongestTrace = 30;

void Gateway::from_host(ByteView bytes) {
  const std::optional<IpPacket> packet = IpPacket::parse(bytes);
  if (!packet || bytes.size() > SuperPacket::kMaxSize) return;
  take(*packet, 1);
}

void Gateway::take(const IpPacket& packet, uint64_t holders) {
  // The kernel also sends its own multicast into the device.
  const Place& exits = addresses_.exits_for(packet.tuple.destination.address);
  if (exits.nodes.empty() || exits.has(router_.self())) return;
  if (!may_pass(packet, router_.self(), exits.nodes.front()))
    return refuse(packet, Cause::kProhibited, context_.counters.spoofed);

  Conversation* known = packet.is_syn() ? nullptr : known_conversation(packet);
  if (known != nullptr && exits.has(known->exit)) {
    if (exits.nodes.size() > 1 && !sites_.is_up(known->exit))
      known->redirect(sites_.pick(exits, known->label));
    return carry(packet, *known);
  }
  if (!pass_to_partner(packet, holders)) start(packet, exits);
}

bool Gateway::may_pass(const IpPacket& packet, NodeId entry, NodeId exit) const {
  const IpAddress& to = packet.tuple.destination.address;
  const auto is_allowed_from = [&](const IpAddress& from) {
    // Only a reply can come from the Internet.
    return addresses_.may_start(entry, from, exit, to) ||
           (!packet.is_syn() && addresses_.may_start(exit, to, entry, from));
  };
  // A router on the way to a node's hosts may have any address, but it can only report on packets for them.
  return is_allowed_from(packet.tuple.source.address) ||
         (packet.quoted && packet.quoted->source.address == to &&
          is_allowed_from(packet.quoted->destination.address));
}

Conversation* Gateway::known_conversation(const IpPacket& packet) {
  if (packet.is_later_fragment) return fragmented_.find(fragment_key(packet), context_.now);
  return conversations_.find(packet.quoted ? packet.quoted->reversed() : packet.tuple, context_.now);
}

void Gateway::start(const IpPacket& packet, const Place& exits) {
  const uint64_t label = label_of(packet.tuple);
  const NodeId exit = sites_.pick(exits, label);
  // An ICMP error starts nothing. It may be about a split flow, whose packets were never seen here.
  const Treatment treatment =
      packet.quoted ? Treatment() : apply_rules(rules_, Opener::of(packet), router_, exit);
  if (treatment.mode == Mode::kReject && !rules_.admit(Opener::of(packet), router_.self()))
    return answer_host(packet, Cause::kRefused);
  if (treatment.mode == Mode::kSplit && packet.is_syn() && packet.hop_limit > kLongestTrace) {
    if (std::unique_ptr<Leg> client = host_.hold(packet)) {
      const Open request{.source = packet.tuple.source,
                         .destination = packet.tuple.destination,
                         .dscp = packet.dscp,
                         .paths = treatment.paths};
      flows_.open(std::move(client),
                  {exits, request, treatment.opening, treatment.chain != nullptr ? *treatment.chain : Chain(),
                   treatment.traffic_class});
    }
    return;
  }
  Conversation conversation{
      .exit = exit,
      .label = label,
      .account = {treatment.traffic_class,
                  context_.hosts.enter(packet.tuple.source.address, is_private(sealing_.seal_with(exit)))},
      .dscp = packet.dscp};
  choose_paths(conversation, treatment);
  if (const Conversation* before = conversations_.find(packet.tuple, context_.now))
    conversation.cut_off_at = before->cut_off_at;
  // What is remembered lets replies in, and an error has none.
  carry(packet, packet.quoted ? conversation
                              : conversations_.remember(packet.tuple, std::move(conversation), context_.now));
}

// Transit nodes see it, and must not be able to tell the tuple from it.
uint64_t Gateway::label_of(const Tuple& tuple) const {
  const uint64_t hash = tuple.hash(secret_);
  return context_.pseudonyms.of(std::bit_cast<std::array<uint8_t, sizeof hash>>(hash));
}

void Gateway::choose_paths(Conversation& conversation, const Treatment& treatment) {
  conversation.choice = router_.choice(conversation.exit, treatment.chain, treatment.paths);
  conversation.paths = treatment.paths;
  conversation.path.reset();
  if (treatment.paths != Paths::kBest && router_.declines_bonds(conversation.exit))
    ++context_.counters.bonds_declined;
}

const std::optional<Route>& Gateway::route_of(Conversation& conversation) {
  std::optional<Route>& path = conversation.path;
  const uint64_t version = mesh_.topology().version();
  if (std::exchange(conversation.checked_at, version) != version && path) {
    const RouteState state = mesh_.topology().follow(router_.self(), *path);
    if (!state.is_sound() || (!conversation.is_reply && state.drawback != Drawback::kNone)) path.reset();
  }
  if (!path && conversation.choice == nullptr) conversation.choice = router_.choice(conversation.exit);
  if (!path && conversation.choice->kind == Paths::kBond) path = router_.spread(*conversation.choice);
  return path ? path : router_.route(*conversation.choice);
}

void Gateway::carry(const IpPacket& packet, Conversation& conversation) {
  // Calls often begin unmarked, while they look for a path.
  if (!conversation.is_reply && !packet.quoted && !packet.is_later_fragment &&
      std::exchange(conversation.dscp, packet.dscp) != packet.dscp && !is_of_forward(packet.tuple)) {
    const Treatment treatment = apply_rules(rules_, Opener::of(packet), router_, conversation.exit);
    conversation.account.traffic_class = treatment.traffic_class;
    if (treatment.paths != conversation.paths || !conversation.choice) choose_paths(conversation, treatment);
  }
  const std::optional<Route>& route = route_of(conversation);
  if (!route) {
    // An error would end a connection that has just begun, where silence makes its client try again.
    conversation.cut_off_at = conversation.cut_off_at.value_or(context_.now);
    if (packet.is_syn() && packet.hop_limit > kLongestTrace &&
        context_.now - *conversation.cut_off_at < kWaitForPath)
      return void(++context_.counters.packets_dropped);
    return refuse(packet, Cause::kNetworkUnreachable, context_.counters.packets_dropped);
  }
  conversation.cut_off_at.reset();
  if (sealing_.forbids(*route, conversation.exit))
    return refuse(packet, Cause::kProhibited, context_.counters.refused_unsealed);

  conversation.recently_sent.fade(context_.now, kTick);
  conversation.recently_sent.add(packet.bytes.size());
  if (packet.fragment_id && !packet.is_later_fragment)
    fragmented_.remember(fragment_key(packet), conversation, context_.now);
  ++context_.counters.packets_sent;
  Frame frame{.type = FrameType::kPacket,
              .flags = conversation.recently_sent.value() <= kLightTraffic ? kLight : kNoFlags,
              .route = *route,
              .flow = {.origin = router_.self(), .number = conversation.label},
              .body = Slice(packet.bytes, context_.memory),
              .account = conversation.account,
              .edge = conversation.exit};
  if (conversation.paths == Paths::kDuplicate && !router_.paths(*conversation.choice).empty())
    return duplicate(std::move(frame), *conversation.choice);
  if (conversation.paths == Paths::kBond && (conversation.is_reply || !conversation.choice->paths.empty()))
    frame.flags |= kBonded;
  send_in_pieces(std::move(frame));
}

// No transit node can cut a sealed packet, so it is cut here as the route's most demanding segment would.
void Gateway::send_in_pieces(Frame frame) {
  const Slice body = frame.body;
  const SuperPacket whole(body.view());
  if (whole.pieces() == 1 || frame.route.size() == 1 || !is_private(sealing_.seal_with(frame.edge.value())))
    return sealing_.send(std::move(frame));
  const RouteState route = mesh_.topology().follow(router_.self(), frame.route);
  const uint64_t most = route.has_datagrams ? 0 : std::max((route.ceiling * 1ms).count, kLeastFullData);
  if (body.size() <= most) return sealing_.send(std::move(frame));
  for (Slice& piece : whole.cut(Bytes{most}, context_.memory)) {
    frame.body = std::move(piece);
    sealing_.send(frame);
  }
}

void Gateway::duplicate(Frame frame, const RouteChoice& choice) {
  frame.flags |= kDuplicated;
  frame.flow.incarnation = context_.settings.incarnation;
  const Slice whole = frame.body;
  for (const Slice& piece : SuperPacket(whole.view()).cut({}, context_.memory)) {
    frame.body = copies_.with_number(piece.view(), choice.destination, context_.memory);
    for (const Route& path : choice.paths) {
      frame.route = path;
      sealing_.send(frame);
    }
  }
}

void Gateway::refuse(const IpPacket& packet, Cause cause, uint64_t& counter) {
  ++counter;
  answer_host(packet, cause);
}

void Gateway::answer_host(const IpPacket& packet, Cause cause) {
  if (is_of_forward(packet.tuple)) return;
  const auto own = std::ranges::find(own_ips_, packet.tuple.source.address.family, &IpAddress::family);
  const std::vector<uint8_t> answer =
      make_refusal(packet, cause, own != own_ips_.end() ? std::optional(*own) : std::nullopt);
  if (!answer.empty()) host_.deliver(answer);
}

Ruling Gateway::rule_on(const Opener& opener, NodeId entry) {
  const IpAddress& source = opener.tuple.source.address;
  const IpAddress& destination = opener.tuple.destination.address;
  const bool enters_here = entry == router_.self();
  const Place& exits = addresses_.exits_for(destination);
  if (enters_here && exits.nodes.empty()) return {Ruling::kNotItsDestination};
  const NodeId exit = enters_here && !exits.has(entry) ? sites_.pick(exits, 0) : router_.self();
  if (!addresses_.owners_of(source).has(entry)) return {.verdict = Ruling::kNotItsSource, .exit = exit};
  if (!addresses_.may_start(entry, source, exit, destination)) return {Ruling::kNotItsDestination};

  const Treatment treatment = apply_rules(rules_, opener, router_, exit);
  Ruling ruling{.mode = opener.tuple.protocol == kTcp ? treatment.mode : Mode::kTunnel,
                .traffic_class = context_.class_of(treatment.traffic_class).name,
                .paths = treatment.paths,
                .exit = exit};
  for (const Rule& rule : rules_.all()) {
    if (!rules_.matches(rule, opener)) continue;
    const auto line = static_cast<uint32_t>(rule.written_at.line);
    if (treatment.mode == Mode::kReject && rule.mode)
      return {.verdict = Ruling::kRejected, .mode = Mode::kReject, .lines = {line}, .exit = exit};
    ruling.lines.push_back(line);
  }
  if (exit != router_.self()) ruling.route = router_.pick(exit, treatment.chain);
  return ruling;
}

void Gateway::describe(ParcelWriter& parcel) const {
  conversations_.for_each([&](const Tuple& tuple, const Conversation& each) {
    parcel.add(Record::kConversation, tuple.protocol, tuple.source, tuple.destination, each.exit,
               each.account, each.is_reply, each.used_at);
  });
  for (const auto& [exit, count] : copies_.counts()) parcel.add(Record::kCopyCount, exit, count);
}

void Gateway::resume(const Record& record) {
  if (record.kind == Record::kCopyCount) {
    NodeId exit{};
    uint64_t count = 0;
    record.read(exit, count);
    copies_.resume_count(exit, count);
  } else if (record.kind == Record::kConversation) {
    Tuple tuple;
    // No packet has this DSCP, so the next one brings the rules to bear.
    Conversation each{.dscp = UINT8_MAX};
    Time used_at;
    record.read(tuple.protocol, tuple.source, tuple.destination, each.exit, each.account, each.is_reply,
                used_at);
    each.label = label_of(tuple);
    context_.hosts.learn(each.account.host, (each.is_reply ? tuple.destination : tuple.source).address);
    conversations_.remember(tuple, std::move(each), used_at);
  }
}

}  // namespace shortpipe::tunnel
