#include "tunnel/node/parts.hpp"
#include "tunnel/segment/greeting.hpp"

namespace shortpipe::tunnel {

Node::Node(Configuration configuration, Host& host, Time now)
    : parts_(std::make_unique<Parts>(std::move(configuration), host, now)) {
  parts_->flows.on_ended = [this](const Flow& flow) {
    if (on_flow_ended) on_flow_ended(flow.snapshot());
  };
}

Node::~Node() = default;

void Node::set_time(Time now) { parts_->context.now = now; }

void Node::advance() {
  Parts& parts = *parts_;
  if (now() >= parts.next_tick) {
    parts.next_tick = now() + kTick;
    parts.mesh.tick(parts.arrived);
    parts.take_arrivals();
    parts.sealing.tick();
    if (parts.sites.tick() && on_reach_changed) on_reach_changed(parts.sites.within_reach());
    parts.flows.tick();
    parts.gateway.tick();
  }
  parts.mesh.announce_breaks();
  parts.flows.service();
  parts.mesh.transmit(parts.served);
  for (const FlowId& flow : parts.served) parts.flows.wake(flow);
  parts.served.clear();
  for (const RouteMove& move : parts.mesh.router().take_moves()) {
    if (on_route_moved) on_route_moved(move);
  }
  for (const Notice& notice : std::exchange(parts.context.notices, {})) {
    if (on_notice) on_notice(notice);
  }
  if (!on_segment_changed) return;
  for (auto& [id, segment] : parts.mesh.segments()) {
    if (segment.take_change()) on_segment_changed(segment.snapshot());
  }
}

Time Node::deadline() const {
  return *earlier(parts_->next_tick, earlier(parts_->flows.deadline(), parts_->mesh.deadline()));
}

LanePlan Node::lane_plan(SegmentId segment) const { return parts_->segment(segment).lane_plan(); }

Frame Node::hello(SegmentId segment, uint8_t lane, const Hello* answered) {
  return make_hello(parts_->context, segment, lane,
                    answered != nullptr && parts_->segment(segment).has_newer_than(*answered));
}

std::optional<std::string> Node::attach(SegmentId segment, Lane& lane, const Hello& hello) {
  return parts_->segment(segment).attach(lane, hello);
}

void Node::detach(SegmentId segment, Lane& lane) { parts_->segment(segment).detach(lane); }

bool Node::receive(SegmentId from, Frame frame) {
  // A neighbour answers only for its own frames, or any node could have the lanes of others closed.
  if (frame.route.size() == 1 && !frame.is_for_an_edge()) return frame.has(kOptional);
  const bool valid = parts_->mesh.receive(parts_->segment(from), std::move(frame), parts_->arrived);
  parts_->take_arrivals();
  return valid;
}

bool Node::receive_datagram(SegmentId from, ByteView datagram) {
  const bool valid = parts_->mesh.receive_datagram(parts_->segment(from), datagram, parts_->arrived);
  parts_->take_arrivals();
  return valid;
}

void Node::Parts::take_arrivals() {
  for (Frame& frame : arrived) {
    if (!sealing.open(frame)) continue;
    frame.type == FrameType::kPacket ? gateway.from_chain(frame) : flows.receive(std::move(frame));
  }
  arrived.clear();
}

void Node::on_quic_dial_ended(SegmentId segment, bool was_in_use) {
  parts_->segment(segment).on_quic_dial_ended(was_in_use);
}

bool Node::note_trouble(SegmentId segment, Transport transport, const std::string& why) {
  return parts_->segment(segment).note_trouble(transport, why);
}

void Node::receive_from_host(ByteView packet) { parts_->gateway.from_host(packet); }

void Node::report_errors_from(std::vector<IpAddress> ips) {
  parts_->gateway.report_errors_from(std::move(ips));
}

void Node::open(std::unique_ptr<Leg> client, NodeId exit, Open request, Opening opening,
                const Chain* preferred, ClassId traffic_class) {
  parts_->flows.open(std::move(client), {parts_->addresses.named(exit), std::move(request), opening,
                                         preferred != nullptr ? *preferred : Chain(), traffic_class});
}

void Node::open_along(std::unique_ptr<Leg> client, const Route& route, Open request) {
  parts_->flows.open_along(std::move(client), route, std::move(request));
}

void Node::send_datagram(const DatagramKey& key, ByteView payload, NodeId exit, const Chain* preferred,
                         ClassId traffic_class, Paths paths) {
  parts_->gateway.send_datagram(key, payload, exit,
                                {.chain = preferred, .traffic_class = traffic_class, .paths = paths});
}

void Node::answer_datagram(const DatagramKey& key, ByteView payload) {
  parts_->gateway.answer_datagram(key, payload);
}

Ruling Node::rule_on(uint8_t protocol, const Endpoint& source, const Endpoint& destination, NodeId entry) {
  return parts_->gateway.rule_on({{protocol, source, destination}, destination.port != 0}, entry);
}

void Node::reconfigure(Configuration configuration) {
  Context& context = parts_->context;
  context.settings = std::move(configuration.settings);
  context.memory.set_limit(context.settings.memory);
  parts_->addresses = std::move(configuration.addresses);
  parts_->mesh.reconfigure(std::move(configuration.directory));
  parts_->sealing.reconfigure();
  parts_->flows.abort_misplaced();
}

void Node::leave() { parts_->context.leaving = true; }

void Node::abort_flows() { parts_->flows.abort_all(); }

void Node::set_holds_virtual_ip(bool holds) { parts_->context.holds_virtual_ip = holds; }

const Time& Node::now() const { return parts_->context.now; }

const Settings& Node::settings() const { return parts_->context.settings; }

bool Node::is_leaving() const { return parts_->context.leaving; }

NodeId Node::id() const { return parts_->mesh.router().self(); }

std::string Node::name_of(NodeId node) const { return parts_->mesh.router().name_of(node); }

std::string Node::name_of(ClassId traffic_class) const {
  return parts_->context.class_of(traffic_class).name;
}

std::string Node::label_of(SegmentId segment) const { return parts_->mesh.router().label_of(segment); }

std::optional<Route> Node::route_to(NodeId destination) { return parts_->mesh.router().pick(destination); }

std::vector<Route> Node::paths_to(NodeId destination) {
  Router& router = parts_->mesh.router();
  const std::vector<Route>& paths = router.paths(*router.choice(destination, nullptr, Paths::kBond));
  if (!paths.empty()) return paths;
  const std::optional<Route> route = route_to(destination);
  return route ? std::vector{*route} : std::vector<Route>();
}

RouteState Node::follow(const Route& route) const { return parts_->mesh.topology().follow(id(), route); }

Seal Node::seal_on(const Route& route, NodeId edge) const { return parts_->sealing.seal_on(route, edge); }

bool Node::is_up(NodeId from, SegmentId segment) const {
  return parts_->mesh.topology().is_up(from, segment);
}

MemoryBudget& Node::memory() { return parts_->context.memory; }

Counters& Node::counters() { return parts_->context.counters; }

}  // namespace shortpipe::tunnel
