#include "relay/control/reports.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "relay/lane/neighbours.hpp"

namespace shortpipe::relay {
namespace {

namespace json = boost::json;
using tunnel::Flow;

uint64_t whole(Rate rate) { return static_cast<uint64_t>(rate.bits_per_second); }

json::object describe(const tunnel::Segment& segment, const std::string& self, const Neighbours& neighbours) {
  const tunnel::Measurements& measured = segment.tuner().measured();
  const tunnel::Choices& choices = segment.tuner().choices();
  return {{"from", self},
          {"to", segment.peer()},
          {"state", segment.up() ? "up" : "down"},
          {"error", segment.up() ? json::value() : json::value(neighbours.trouble(segment))},
          {"rtt_ms", to_milliseconds(measured.rtt)},
          {"min_rtt_ms", to_milliseconds(measured.min_rtt)},
          {"loss", measured.loss},
          {"sending_bps", whole(measured.sending)},
          {"receiving_bps", whole(measured.receiving)},
          {"capacity_bps", whole(measured.capacity)},
          {"window_bytes", measured.window.count},
          {"congestion", choices.congestion.name},
          {"buffer_bytes",
           choices.buffer.left_to_kernel ? json::value() : json::value(choices.buffer.size.count)},
          {"lanes", choices.lanes.count},
          {"reason", choices.reasons()}};
}

json::object describe(const tunnel::Counters& counters, const LaneFaults& faults) {
  return {{"lanes_unknown_key", faults.unknown_key},
          {"lanes_bad_handshake", faults.bad_handshake},
          {"lanes_handshake_timeout", faults.handshake_timeout},
          {"lanes_bad_frame", faults.bad_frame},
          {"lanes_broken", counters.lanes_broken},
          {"flows_opened", counters.flows_opened},
          {"flows_reset", counters.flows_reset},
          {"flows_refused", counters.flows_refused},
          {"packets_sent", counters.packets_sent},
          {"packets_received", counters.packets_received},
          {"packets_dropped", counters.packets_dropped},
          {"packets_rejected", counters.packets_rejected},
          {"spoofed", counters.spoofed},
          {"resent_bytes", counters.resent_bytes},
          {"shed_bytes", counters.shed_bytes}};
}

const char* state_of(const Flow& flow) {
  if (flow.is_ending() || flow.state() == Flow::State::kClosed) return "closing";
  if (flow.state() != Flow::State::kOpen) return "opening";
  if (!flow.channel().path->state().up) return "no path";
  return flow.receiver().done() || flow.sender().end() == tunnel::Leg::End::kFinished ? "half-closed"
                                                                                      : "open";
}

json::object describe(const Flow& flow, const tunnel::Router& router) {
  const tunnel::Channel& channel = flow.channel();
  json::array chain;
  for (const tunnel::NodeId node : channel.path->state().nodes) chain.emplace_back(router.name_of(node));
  if (channel.id.origin != router.self()) std::reverse(chain.begin(), chain.end());
  const tunnel::Open& request = flow.request();
  return {{"source", to_string(request.source)},
          {"destination", to_string(request.destination)},
          {"forward", request.forward.empty() ? json::value() : json::value(printable(request.forward))},
          {"chain", std::move(chain)},
          {"state", state_of(flow)},
          {"age_s", to_seconds(channel.context.now - flow.started())},
          {"sent_bytes", flow.sender().buffer().acknowledged()},
          {"received_bytes", flow.receiver().buffer().delivered()},
          {"buffered_bytes", flow.sender().buffer().held() + flow.receiver().buffer().held()}};
}

}  // namespace

std::string report_status(tunnel::Node& node, const Neighbours& neighbours, Duration uptime) {
  const tunnel::Context& context = node.context();
  json::array segments;
  for (const auto& [between, pinned] : context.settings.segments) {
    const auto own = node.mesh().segments().find(tunnel::segment_id(between[0], between[1]));
    if (own != node.mesh().segments().end())
      segments.push_back(describe(own->second, context.settings.self, neighbours));
  }
  json::array reachable;
  for (const tunnel::Settings::Node& other : context.settings.nodes) {
    if (node.mesh().router().pick(tunnel::node_id(other.name))) reachable.emplace_back(other.name);
  }
  return json::serialize(json::object{
      {"node", context.settings.self},
      {"uptime_s", to_seconds(uptime)},
      {"flows", node.flows().size()},
      {"reachable", std::move(reachable)},
      {"memory", {{"used_bytes", context.memory.used()}, {"budget_bytes", context.memory.limit()}}},
      {"segments", std::move(segments)},
      {"counters", describe(context.counters, neighbours.faults())}});
}

std::string report_flows(tunnel::Node& node) {
  // One flow at a time: a tree of them all would take several times the memory of its text.
  std::string flows;
  node.flows().for_each([&](const Flow& flow) {
    if (flow.state() == Flow::State::kAwaitingOpen) return;
    flows += (flows.empty() ? "" : ",") + json::serialize(describe(flow, node.mesh().router()));
  });
  return R"({"flows":[)" + flows + "]}";
}

}  // namespace shortpipe::relay
