#include "tests/sim/network.hpp"

#include "tunnel/node/configuration.hpp"
#include "tunnel/wire/parcel.hpp"
#include "tunnel/wire/state_signature.hpp"

namespace shortpipe::sim {

using namespace tunnel;

std::string name_of(size_t node) { return "node" + std::to_string(node); }

PrivateKey key_of(size_t node, int version) {
  return {{static_cast<uint8_t>(node), static_cast<uint8_t>(node >> 8), static_cast<uint8_t>(version)}};
}

static PublicKey public_key_of(size_t node, int version) {
  static std::map<std::pair<size_t, int>, PublicKey> known;
  const auto [key, added] = known.try_emplace({node, version});
  if (added) key->second = crypto::public_key_of(key_of(node, version));
  return key->second;
}

void sign(NodeState& state, size_t node) {
  MemoryBudget memory(1_MiB);
  const Slice body = encode(state, memory);
  state.segments.at(0).congestion =
      sign_state(StateUpdate::from_state_body(body.view()).value(), crypto::Signer(key_of(node)));
}

Chain chain_of(std::initializer_list<size_t> nodes) {
  Chain chain;
  for (const size_t node : nodes) chain.nodes.push_back(name_of(node));
  return chain;
}

static bool touches(const Link& link, size_t node) {
  return (*link.ends)[0] == node || (*link.ends)[1] == node;
}

// Connections are forwards, and their number stands in the source port.
class Network::Machine final : public Host {
 public:
  Machine(Network& network, size_t node) : network_(network), node_(node) {}

  std::unique_ptr<Leg> dial(const Open& request, NodeId /*origin*/) override {
    if (request.source.port >= network_.connections_.size()) {
      ++network_.stray_dials;
      return nullptr;
    }
    Connection& connection = network_.connections_.at(request.source.port);
    ++connection.dials;
    ++network_.dials_by_node.at(node_);
    return std::make_unique<ProgramLeg>(network_.legs_, connection.server, connection.server.answers);
  }
  std::unique_ptr<Leg> hold(const IpPacket& /*syn*/) override { return nullptr; }
  void deliver(ByteView packet) override {
    network_.last_delivered_by = node_;
    if (network_.on_packet) network_.on_packet(packet);
  }
  std::unique_ptr<Leg> take_over(ByteView description, const Open& /*request*/, NodeId /*origin*/) override {
    return ProgramLeg::take_over(network_.legs_, description);
  }

 private:
  Network& network_;
  size_t node_;
};

Network::Network(std::vector<Link> links, Bytes memory, uint64_t seed, Mischief mischief, EndToEnd end_to_end)
    : file{.end_to_end = end_to_end},
      memory_(memory),
      world_{.random = std::mt19937_64(seed), .mischief = std::move(mischief)} {
  for (Link& link : links) {
    if (!link.ends) link.ends = {links_.size(), links_.size() + 1};
    const auto [a, b] = *link.ends;
    nodes_.resize(std::max({nodes_.size(), a + 1, b + 1}));
    links_.emplace_back().link = link;
    links_.back().id = segment_id(name_of(a), name_of(b), link.name);
  }
  dials_by_node.resize(size());
  for (size_t index = 0; index < size(); ++index) {
    machines_.push_back(std::make_unique<Machine>(*this, index));
    start_node(index);
  }
  run_for(3s);
}

Network::~Network() = default;

Settings Network::with_file(Settings settings) const {
  settings.nodes.clear();
  settings.segments.clear();
  settings.chains = file.chains;
  settings.classes = file.classes;
  settings.rules = file.rules;
  settings.end_to_end = file.end_to_end;
  for (size_t node = 0; node < nodes_.size(); ++node) {
    // In a large network, the rest make their keys at first need.
    const auto is_edge = [&](const std::string& name) {
      return size() <= 8 || name == name_of(0) || name == name_of(size() - 1);
    };
    Settings::Node& entry = settings.nodes.emplace_back(Settings::Node{name_of(node)});
    entry.is_partner = is_edge(entry.name) && is_edge(settings.self);
    for (const int version : file.keys.contains(node) ? file.keys.at(node) : std::vector{0})
      entry.keys.push_back(public_key_of(node, version));
    if (entry.name == settings.self)
      settings.key = key_of(node, key_files.contains(node) ? key_files.at(node) : 0);
    const bool is_in_site = file.site.contains(node);
    if (is_in_site) entry.site = "site";
    entry.masquerades = file.masquerades;
    if (!file.rules.empty())
      entry.prefixes = {
          *Prefix::parse("10.0." + std::to_string(is_in_site ? *file.site.begin() : node) + ".0/24")};
  }
  for (size_t index = 0; index < links_.size(); ++index) {
    const Link& link = links_[index].link;
    if (file.omitted_links.contains(index)) continue;
    settings.segments.push_back({{name_of((*link.ends)[0]), name_of((*link.ends)[1])},
                                 {.congestion = link.congestion,
                                  .rate = link.shaped_to,
                                  .fec = default_fec(link.transport),
                                  .transport = link.transport},
                                 link.name,
                                 link.standby,
                                 name_of((*link.ends)[0]) == settings.self ? "its other end" : "",
                                 link.metered});
  }
  return settings;
}

void Network::start_node(size_t index, std::span<const Record> parcel) {
  Settings settings = with_file({.self = name_of(index),
                                 .incarnation = random()(),
                                 .started = static_cast<uint64_t>(world_.now.time_since_epoch().count()),
                                 .abilities = {{"bbr", "cubic"}, true},
                                 .memory = memory_});
  if (!parcel.empty()) Node::inherit(settings, parcel);
  auto node = std::make_unique<Node>(Configuration(std::move(settings)), *machines_[index], world_.now);
  if (!parcel.empty()) node->resume(parcel);
  nodes_[index] = std::move(node);
  note_file(index);
}

std::vector<uint8_t> Network::hand_over(size_t node, Duration dial_time) {
  std::vector<uint8_t> parcel;
  ParcelWriter writer([&](ByteView bytes) { parcel.insert(parcel.end(), bytes.begin(), bytes.end()); });
  nodes_[node]->describe(writer);
  take_over(node, parcel, dial_time);
  return parcel;
}

void Network::take_over(size_t node, ByteView parcel, Duration dial_time) {
  for (size_t each = 0; each < links_.size(); ++each) {
    if (touches(link(each), node)) take_down(each, dial_time);
  }
  start_node(node, records_in(parcel));
}

void Network::reload(size_t node) {
  for (const size_t index : file.omitted_links) {
    if (touches(link(index), node)) links_[index].lanes.clear();
  }
  nodes_[node]->reconfigure(Configuration(with_file(nodes_[node]->settings())));
  note_file(node);
}

void Network::reload_all() {
  for (size_t node = 0; node < size(); ++node) reload(node);
}

void Network::note_file(size_t node) {
  for (size_t index = 0; index < links_.size(); ++index) {
    for (const size_t end : {0, 1}) {
      if (link(index).ends->at(end) == node)
        links_[index].is_in_file[end] = !file.omitted_links.contains(index);
    }
  }
}

Connection& Network::connect(uint64_t upload, uint64_t download, Opening opening,
                             std::optional<std::array<size_t, 2>> edges) {
  const auto [entry, exit] = edges.value_or(std::array<size_t, 2>{0, size() - 1});
  const Open request{
      .source = {{Family::kIpv4, {0, 0, 0, client_host}}, static_cast<uint16_t>(connections_.size())},
      .forward = "sim",
      .paths = paths};
  Connection& connection = connections_.emplace_back(Connection{{.to_send = upload}, {.to_send = download}});
  node(entry).open(std::make_unique<ProgramLeg>(legs_, connection.client, false),
                   node_id(file.site.contains(exit) ? "site" : name_of(exit)), request, opening,
                   chain ? &*chain : nullptr, class_id(traffic_class));
  return connection;
}

std::vector<size_t> Network::links_in_use(size_t index) {
  std::vector<size_t> used;
  const std::vector<FlowSnapshot> flows = node(index).flows().flows;
  for (const SegmentId segment : flows.empty() ? Route() : flows.front().route)
    used.push_back(std::ranges::find(links_, segment, &LinkState::id) - links_.begin());
  return used;
}

void Network::break_lane(size_t link, size_t lane) {
  LinkState& state = links_[link];
  state.lanes.erase(lane);
  state.redial_at = std::max(state.redial_at, world_.now + 100ms + 3 * state.link.rtt);
}

void Network::take_down(size_t link, Duration time) {
  links_[link].lanes.clear();
  links_[link].redial_at = world_.now + time;
}

void Network::restart(size_t node, Duration down_for) {
  for (size_t index = 0; index < links_.size(); ++index) {
    if (touches(link(index), node)) take_down(index, down_for);
  }
  start_node(node);
}

std::optional<Wire::End> Network::end_of(const LinkState& state, size_t end) {
  return state.is_in_file[end] ? std::optional(Wire::End{node((*state.link.ends)[end]), state.id})
                               : std::nullopt;
}

// In a black hole, one end's reset does not reach the other.
void Network::dial_lanes(LinkState& state) {
  const std::array ends{end_of(state, 0), end_of(state, 1)};
  if (!ends[0] || !ends[1] || state.link.black_hole[0] || state.link.black_hole[1]) return;
  std::erase_if(state.lanes,
                [](const auto& lane) { return lane.second[0]->aborted() || lane.second[1]->aborted(); });
  const LanePlan plan = ends[0]->node.lane_plan(state.id);
  std::erase_if(state.lanes, [&](const auto& lane) {
    return (lane.first == kQuicLane ? plan.quic : plan.tcp) == LaneWish::kClose;
  });
  if (world_.now < state.redial_at) return;
  const auto dial = [&](size_t lane) {
    auto& wires = state.lanes[lane];
    if (wires[0]) return;
    for (const size_t end : {0, 1})
      wires[end] =
          std::make_unique<Wire>(world_, state.link, end, state.busy_until[end], *ends[end], *ends[1 - end]);
    for (const size_t end : {0, 1}) wires[end]->attach(lane, *wires[1 - end]);
  };
  if (plan.quic == LaneWish::kDial && !state.link.blocks_udp) dial(kQuicLane);
  for (unsigned lane = 0; plan.tcp == LaneWish::kDial && lane < plan.tcp_lanes; ++lane) dial(lane);
}

void Network::step(Duration stride) {
  world_.now += stride;
  for (const auto& node : nodes_) node->set_time(world_.now);
  for (LinkState& state : links_) {
    dial_lanes(state);
    for (const auto& [lane, wires] : state.lanes) {
      for (const size_t end : {0, 1}) {
        if (!wires[1 - end]->aborted()) wires[end]->deliver();
      }
    }
  }
  for (ProgramLeg* leg : legs_) leg->step();
  for (const auto& node : nodes_) {
    do node->advance();
    while (node->deadline() <= world_.now);
  }
}

void Network::run_for(Duration time) {
  run_until([] { return false; }, time);
}

Duration Network::run_until(const std::function<bool()>& done, Duration limit) {
  const Time start = world_.now;
  while (world_.now - start < limit && !done()) step(kStep);
  return world_.now - start;
}

void Network::idle_until(const std::function<bool()>& done, Duration limit) {
  for (const Time end = world_.now + limit; world_.now < end && !done();) step(20 * kStep);
}

}  // namespace shortpipe::sim
