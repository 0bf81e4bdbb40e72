#include "tools/control/reports.hpp"

#include <fmt/core.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <unordered_set>

#include "base/text.hpp"
#include "config/values.hpp"
#include "tools/control/chains.hpp"
#include "tools/control/flow_json.hpp"
#include "tools/control/older_nodes.hpp"
#include "tools/control/paths_json.hpp"
#include "tools/control/seal_json.hpp"
#include "tools/control/sharing_json.hpp"
#include "tools/control/transport_json.hpp"

namespace shortpipe::tools {
namespace {

namespace json = boost::json;

json::value name_or_null(const std::string& name) { return name.empty() ? json::value() : json::value(name); }

json::object describe(const tunnel::SegmentSnapshot& segment, const std::string& self) {
  const tunnel::Measurements& measured = segment.measured;
  const tunnel::Tuning& tuning = segment.tuning;
  json::object fields{{"from", self},
                      {"to", segment.peer},
                      {"name", name_or_null(segment.name)},
                      {"state", segment.up() ? "up" : "down"},
                      {"condition", name_of(segment.condition)},
                      {"standby", segment.standby},
                      {"metered", segment.metered},
                      {"error", segment.up() ? json::value() : json::value(segment.trouble)},
                      {"rtt_ms", to_milliseconds(measured.rtt)},
                      {"min_rtt_ms", to_milliseconds(measured.min_rtt)},
                      {"loss", measured.loss},
                      {"sending_bps", whole(measured.sending)},
                      {"receiving_bps", whole(measured.receiving)},
                      {"capacity_bps", whole(measured.capacity)},
                      {"window_bytes", measured.window.count},
                      {"congestion", tuning.congestion},
                      {"buffer_bytes", tuning.buffer ? json::value(tuning.buffer->count) : json::value()},
                      {"lanes", tuning.lanes},
                      {"reason", segment.up() ? segment.explanation() : segment.reasons},
                      {"rate_bps", whole_or_null(segment.sharing.rate)},
                      {"classes", to_json(segment.sharing.classes)},
                      {"busiest_hosts", to_json(segment.sharing.busiest_hosts)},
                      {"arriving", to_json(segment.inflow)}};
  return with(tuning.transport_state, std::move(fields));
}

json::object describe(const tunnel::Counters& counters) {
  json::object counts;
  for (const tunnel::CounterInfo& counter : tunnel::kCounters)
    counts[counter.name] = counters.*counter.member;
  return counts;
}

json::array chain_of(const tunnel::Route& route, const std::vector<tunnel::NodeId>& nodes,
                     const tunnel::Node& node) {
  return describe_names(labelled_chain(route, nodes, node));
}

json::array describe(const std::vector<tunnel::PeerSnapshot>& peers, const tunnel::Node& node) {
  json::array nodes;
  for (const tunnel::PeerSnapshot& peer : peers) {
    nodes.push_back(with(peer.seal, {{"name", node.name_of(peer.id)},
                                     {"file", version_of_file(peer.file_digest)},
                                     {"stopping", peer.leaving},
                                     {"chain", chain_of(peer.route, peer.nodes, node)},
                                     {"cost_ms", to_milliseconds(peer.cost)},
                                     {"bonds", peer.bonds},
                                     {"partner", peer.is_partner},
                                     {"holds_virtual_ip", peer.holds_virtual_ip}}));
  }
  std::ranges::sort(nodes, {},
                    [](const json::value& each) { return std::string_view(each.at("name").as_string()); });
  return nodes;
}

const char* state_of(const tunnel::FlowSnapshot& flow) {
  using enum tunnel::FlowState;
  if (flow.state == kOpening || flow.state == kDialling) return "opening";
  if (flow.state != kOpen) return "closing";
  if (!flow.has_route) return "no path";
  return flow.is_half_closed ? "half-closed" : "open";
}

json::object describe(const tunnel::FlowSnapshot& flow, const tunnel::Node& node, const PathNames& names) {
  json::array chain = chain_of(flow.route, flow.nodes, node);
  if (!flow.is_origin) std::reverse(chain.begin(), chain.end());
  return with(
      flow.seal,
      with_limits(flow, node,
                  {{"source", to_string(flow.source)},
                   {"destination", to_string(flow.destination)},
                   {"forward", flow.forward.empty() ? json::value() : json::value(printable(flow.forward))},
                   {"chain", std::move(chain)},
                   {"state", state_of(flow)},
                   {"age_s", to_seconds(flow.age)},
                   {"sent_bytes", flow.sent.count},
                   {"received_bytes", flow.received.count},
                   {"buffered_bytes", flow.buffered.count},
                   {"paths", config::kPathsNames[static_cast<size_t>(flow.paths)]},
                   {"sending_bps", whole(flow.sending_rate)},
                   {"receiving_bps", whole(flow.receiving_rate)},
                   {"shares", describe_shares(flow, node.settings().self, names)}}));
}

class FlowList final : public Job {
 public:
  FlowList(Loop& loop, const tunnel::Node& node, Reply& reply)
      : node_(node), names_(node.network()), reply_(reply), timer_(loop) {
    const json::array older = describe_names(OlderNodes(node, node.snapshot().counters).names);
    reply.append(older.empty() ? "{" : R"({"older_nodes":)" + json::serialize(older) + ',');
    reply.append(R"("flows":[)");
    send_page(0);
  }

 private:
  void send_page(uint64_t cursor) {
    const tunnel::FlowPage page = node_.flows(cursor);
    std::string text;
    for (const tunnel::FlowSnapshot& flow : page.flows)
      text.append(std::exchange(separator_, ",")).append(json::serialize(describe(flow, node_, names_)));
    reply_.append(page.next != 0 ? text : text + "]}");
    if (page.next == 0) return reply_.close();
    // A timer that is already due would run within this turn.
    timer_.start(1ms, [this, next = page.next] { send_page(next); });
  }

  const tunnel::Node& node_;
  PathNames names_;
  Reply& reply_;
  Timer timer_;
  const char* separator_ = "";
};

}  // namespace

std::string version_of_file(uint64_t digest) { return fmt::format("{:08x}", digest >> 32); }

std::string report_status(const tunnel::Node& node, const Vitals& vitals) {
  json::array segments;
  for (const tunnel::SegmentSnapshot& segment : vitals.segments)
    segments.push_back(describe(segment, vitals.name));
  const std::vector<tunnel::PeerSnapshot> peers = node.peers();
  std::unordered_set<tunnel::NodeId> reached;
  for (const tunnel::PeerSnapshot& peer : peers) reached.insert(peer.id);
  json::array reachable;
  for (const tunnel::Settings::Node& other : node.settings().nodes) {
    if (reached.contains(tunnel::node_id(other.name))) reachable.emplace_back(other.name);
  }
  json::object status{{"node", vitals.name},
                      {"uptime_s", to_seconds(vitals.uptime)},
                      {"flows", vitals.flows},
                      {"file", version_of_file(vitals.file_digest)},
                      {"stopping", vitals.leaving},
                      {"host_fault", name_or_null(vitals.host_fault)},
                      {"longest_turn_ms", to_milliseconds(vitals.longest_turn)}};
  status["reachable"] = std::move(reachable);
  status["nodes"] = describe(peers, node);
  status["memory"] = {{"used_bytes", vitals.memory_used.count}, {"budget_bytes", vitals.memory_budget.count}};
  status["segments"] = std::move(segments);
  // A snapshot of the whole network takes time, and only bonds have a use for it.
  status["paths"] =
      vitals.paths.empty() ? json::array() : describe_uses(uses_of_paths(vitals, node.network()));
  status["older_nodes"] = describe_names(OlderNodes(node, vitals.counters).names);
  status["end_to_end"] = config::kEndToEndNames[static_cast<size_t>(vitals.end_to_end)];
  json::array& shunned = status["shunned_paths"].emplace_array();
  for (const tunnel::ShunnedPath& path : vitals.shunned_paths)
    shunned.push_back({{"chain", chain_of(path.route, path.nodes, node)}, {"left_s", to_seconds(path.left)}});
  status["name_clash"] = vitals.has_namesake;
  status["holds_virtual_ip"] = vitals.holds_virtual_ip;
  status["counters"] = describe(vitals.counters);
  return json::serialize(status);
}

std::unique_ptr<Job> report_flows(Loop& loop, const tunnel::Node& node, Reply& reply) {
  return std::make_unique<FlowList>(loop, node, reply);
}

std::string report_reload(const std::optional<std::string>& refusal, uint64_t file_digest) {
  return json::serialize(refusal ? json::object{{"error", *refusal}, {"bad_input", true}}
                                 : json::object{{"file", version_of_file(file_digest)}});
}

}  // namespace shortpipe::tools
