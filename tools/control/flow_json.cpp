#include "tools/control/flow_json.hpp"

#include <fmt/core.h>

#include <boost/json/value.hpp>

#include "base/text.hpp"

namespace shortpipe::tools {
namespace {

namespace json = boost::json;
using tunnel::Limit;

// In the direction of the traffic.
std::string title_of_segment(const tunnel::FlowSnapshot& flow, tunnel::SegmentId segment, bool is_sent,
                             const tunnel::Node& node) {
  const size_t hop = std::ranges::find(flow.route, segment) - flow.route.begin();
  if (hop >= flow.route.size() || hop + 1 >= flow.nodes.size()) return node.label_of(segment);
  return fmt::format("{} → {}", node.name_of(flow.nodes[is_sent ? hop : hop + 1]),
                     node.name_of(flow.nodes[is_sent ? hop + 1 : hop]));
}

json::value describe(const tunnel::FlowSnapshot& flow, bool is_sent, const tunnel::Node& node) {
  const std::optional<Limit>& limit = is_sent ? flow.sending_limit : flow.receiving_limit;
  if (!limit) return nullptr;
  const bool is_clients = is_sent == flow.is_origin;
  const std::string sender = is_clients ? "client" : "server";
  const std::string receiver = is_clients ? "server" : "client";
  const auto answer = [](const char* kind, const std::string& name, const std::string& text) {
    return json::object{{"kind", kind}, {"name", name}, {"text", text}};
  };
  switch (limit->kind) {
    case Limit::kSendingProgram:
      return answer("sender", sender, fmt::format("the {}'s program, which sends no faster", sender));
    case Limit::kReceivingProgram:
      return answer("receiver", receiver, fmt::format("the {}'s program, which reads no faster", receiver));
    case Limit::kSendingLeg:
      return answer("leg", sender, fmt::format("the {}'s leg, which loses packets", sender));
    case Limit::kReceivingLeg:
      return answer("leg", receiver, fmt::format("the {}'s leg, which carries no more", receiver));
    case Limit::kClass: {
      const std::string name = node.name_of(flow.traffic_class);
      return answer("class", name, fmt::format("the class {}, at its max", name));
    }
    case Limit::kSegment: {
      const std::string title = title_of_segment(flow, limit->segment, is_sent, node);
      return answer("segment", title,
                    fmt::format("the segment {}{}", title,
                                flow.paths == Paths::kBond ? ", and the bond's other paths" : ""));
    }
    case Limit::kSendingMemory:
      return answer("memory", sender, fmt::format("the `memory` of the {}'s edge", sender));
    case Limit::kReceivingMemory:
      return answer("memory", receiver, fmt::format("the `memory` of the {}'s edge", receiver));
  }
  return nullptr;  // a newer edge's
}

}  // namespace

json::object with_limits(const tunnel::FlowSnapshot& flow, const tunnel::Node& node, json::object fields) {
  fields["protocol"] = flow.is_udp ? "udp" : "tcp";
  fields["target"] =
      flow.target.host.empty() ? json::value() : json::value(printable(to_string(flow.target)));
  fields["sending_limit"] = describe(flow, true, node);
  fields["receiving_limit"] = describe(flow, false, node);
  return fields;
}

}  // namespace shortpipe::tools
