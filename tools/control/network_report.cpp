#include <fmt/format.h>
#include <fmt/ranges.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <map>

#include "tools/control/reports.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::tools {
namespace {

namespace json = boost::json;

json::object describe(const tunnel::SegmentState& segment, const std::string& name,
                      const tunnel::Node& node) {
  const auto if_up = [&](const auto& value) { return segment.up ? json::value(value) : nullptr; };
  return {{"to", node.name_of(segment.peer)},
          {"name", name.empty() ? nullptr : json::value(name)},
          {"condition", !segment.up        ? "down"
                        : segment.silent   ? "silent"
                        : segment.degraded ? "degraded"
                                           : "up"},
          {"min_rtt_ms", if_up(to_milliseconds(segment.min_rtt))},
          {"loss", if_up(segment.loss)},
          {"transport", if_up(to_string(segment.transport_state.transport))}};
}

// `state` is null for a node that cannot be reached.
json::object describe(const std::string& name, const tunnel::NodeState* state,
                      std::map<tunnel::SegmentId, std::string>& segment_names, const tunnel::Node& node) {
  json::object described{{"name", name},       {"reachable", state != nullptr},
                         {"release", nullptr}, {"file", nullptr},
                         {"stopping", false},  {"segments", json::array()}};
  if (state == nullptr) return described;
  described["file"] = version_of_file(state->file_digest);
  described["stopping"] = state->leaving;
  // The only release that does not announce its number.
  described["release"] = "0.1.0";
  for (const tunnel::SegmentState& segment : state->segments) {
    if (segment.id != tunnel::kCapabilityRecord) {
      described["segments"].as_array().push_back(describe(segment, segment_names[segment.id], node));
    } else if (segment.buffer.count != 0) {
      described["release"] =
          fmt::format("{}", fmt::join(tunnel::Release::unpacked(segment.buffer.count).numbers, "."));
    }
  }
  return described;
}

}  // namespace

std::string report_network(const tunnel::Node& node) {
  const tunnel::Settings& settings = node.settings();
  std::map<tunnel::NodeId, tunnel::NodeState> states;
  for (tunnel::NodeState& state : node.announcements()) std::swap(states[state.node], state);
  std::map<tunnel::SegmentId, std::string> segment_names;
  for (const tunnel::Settings::Segment& segment : settings.segments)
    segment_names[tunnel::segment_id(segment.between[0], segment.between[1], segment.name)] = segment.name;

  json::array nodes;
  for (const tunnel::Settings::Node& each : settings.nodes) {
    const auto state = states.extract(tunnel::node_id(each.name));
    nodes.push_back(describe(each.name, state ? &state.mapped() : nullptr, segment_names, node));
  }
  // Those that this node's file lacks.
  for (const auto& [id, state] : states)
    nodes.push_back(describe(node.name_of(id), &state, segment_names, node));
  json::object report{{"node", settings.self}, {"file", version_of_file(settings.file_digest)}};
  report["network"] = std::move(nodes);
  return json::serialize(report);
}

}  // namespace shortpipe::tools
