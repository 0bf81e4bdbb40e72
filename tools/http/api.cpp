#include "tools/http/api.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>
#include <cmath>

#include "base/text.hpp"
#include "config/values.hpp"
#include "tools/control/paths_json.hpp"
#include "tools/control/seal_json.hpp"
#include "tools/control/sharing_json.hpp"
#include "tools/control/transport_json.hpp"

namespace shortpipe::tools::http {
namespace {

namespace json = boost::json;
using Direction = tunnel::NetworkSnapshot::Direction;

json::value text_or_null(const std::string& text) {
  return text.empty() ? json::value() : json::value(printable(text));
}

json::array each(const auto& items, auto describe) {
  json::array described;
  described.reserve(items.size());
  for (const auto& item : items) described.emplace_back(describe(item));
  return described;
}

json::array ages_of(const auto& points) {
  return each(points, [&](const auto& point) { return to_seconds(points.back().time - point.time); });
}

json::object describe_direction(const tunnel::NetworkSnapshot::Segment& segment, size_t side) {
  constexpr std::array kStates{"up", "down", "unknown"};
  const Direction& direction = segment.sent_by[side];
  const tunnel::Tuning& tuning = direction.tuning;
  return with(tuning.transport_state,
              {{"from", segment.between[side]},
               {"to", segment.between[1 - side]},
               {"state", kStates.at(static_cast<size_t>(direction.state))},
               {"rtt_ms", to_milliseconds(direction.rtt)},
               {"loss", std::isfinite(direction.loss) ? direction.loss : 0},
               {"sending_bps", whole(direction.sending)},
               {"congestion", text_or_null(tuning.congestion)},
               {"buffer_bytes", tuning.buffer ? json::value(tuning.buffer->count) : json::value()},
               {"lanes", tuning.lanes},
               {"why", text_or_null(direction.why)}});
}

json::object describe_segment(const tunnel::NetworkSnapshot::Segment& segment) {
  return {{"id", std::to_string(static_cast<uint32_t>(segment.id))},
          {"name", text_or_null(segment.name)},
          {"standby", segment.standby},
          {"metered", segment.metered},
          {"directions", json::array{describe_direction(segment, 0), describe_direction(segment, 1)}}};
}

json::object describe_node(const tunnel::NetworkSnapshot::Node& node) {
  return with(node.seal,
              {{"name", node.name},
               {"reachable", node.reachable},
               {"prefixes", each(node.prefixes, [](const Prefix& prefix) { return to_string(prefix); })}});
}

json::object describe_flow(const BusyFlow& flow, const std::string& self, const PathNames& names) {
  json::object described = with(flow.seal, {{"source", to_string(flow.source)},
                                            {"destination", to_string(flow.destination)},
                                            {"forward", text_or_null(flow.forward)},
                                            {"chain", each(flow.chain, text_or_null)},
                                            {"age_s", to_seconds(flow.age)},
                                            {"sending_bps", whole(flow.sending)},
                                            {"receiving_bps", whole(flow.receiving)},
                                            {"sent_bytes", flow.sent.count},
                                            {"received_bytes", flow.received.count},
                                            {"paths", config::kPathsNames[static_cast<size_t>(flow.paths)]},
                                            {"shares", describe_shares(flow, self, names)}});
  described.insert(flow.limits.begin(), flow.limits.end());
  return described;
}

json::array describe_shunned(const Vitals& vitals, const tunnel::NetworkSnapshot& network) {
  if (vitals.shunned_paths.empty()) return {};
  const PathNames names(network);
  return each(vitals.shunned_paths, [&](const tunnel::ShunnedPath& path) {
    return json::object{{"chain", describe_names(names.follow(vitals.name, path.route).chain)},
                        {"left_s", to_seconds(path.left)}};
  });
}

}  // namespace

std::string to_json(const Vitals& vitals, const tunnel::NetworkSnapshot& network, const OlderNodes& older) {
  const auto since_1970 = std::chrono::system_clock::now().time_since_epoch();
  return json::serialize(json::object{
      {"node", vitals.name},
      {"state", vitals.readiness()},
      {"uptime_s", to_seconds(std::chrono::duration_cast<Duration>(since_1970) - vitals.started)},
      {"flows", vitals.flows},
      {"sending_bps", whole(vitals.total(&tunnel::Measurements::sending))},
      {"receiving_bps", whole(vitals.total(&tunnel::Measurements::receiving))},
      {"memory", {{"used_bytes", vitals.memory_used.count}, {"budget_bytes", vitals.memory_budget.count}}},
      {"nodes", each(network.nodes, describe_node)},
      {"segments", each(network.segments, describe_segment)},
      {"paths", describe_uses(uses_of_paths(vitals, network))},
      {"end_to_end", config::kEndToEndNames[static_cast<size_t>(vitals.end_to_end)]},
      {"shunned_paths", describe_shunned(vitals, network)},
      {"older_nodes", describe_names(older.names)}});
}

std::string to_json(const std::optional<std::vector<BusyFlow>>& flows, const std::string& self,
                    const tunnel::NetworkSnapshot& network) {
  const PathNames names(network);
  const auto describe = [&](const BusyFlow& flow) { return describe_flow(flow, self, names); };
  return json::serialize(json::object{{"flows", flows ? each(*flows, describe) : json::value()}});
}

std::string to_json(const std::deque<History::NodePoint>& points) {
  using Point = History::NodePoint;
  return json::serialize(
      json::object{{"age_s", ages_of(points)},
                   {"sending_bps", each(points, [](const Point& point) { return whole(point.sending); })},
                   {"receiving_bps", each(points, [](const Point& point) { return whole(point.receiving); })},
                   {"flows", each(points, [](const Point& point) { return point.flows; })},
                   {"memory_bytes", each(points, [](const Point& point) { return point.memory.count; })}});
}

std::string to_json(const std::deque<History::SegmentPoint>& points) {
  using Point = History::SegmentPoint;
  const auto direction = [&](size_t side) {
    const auto series = [&](float Point::Direction::* figure) {
      return each(points, [&](const Point& point) {
        return point.sent_by[side].up ? json::value(point.sent_by[side].*figure) : json::value();
      });
    };
    return json::object{{"sending_bps", series(&Point::Direction::sending_bps)},
                        {"rtt_ms", series(&Point::Direction::rtt_ms)},
                        {"loss", series(&Point::Direction::loss)}};
  };
  return json::serialize(
      json::object{{"age_s", ages_of(points)}, {"directions", json::array{direction(0), direction(1)}}});
}

std::string to_json(const tunnel::SegmentSnapshot& segment, const History::ClassRates& history) {
  json::object rates;
  for (size_t index = 0; index < history.names.size(); ++index)
    rates[history.names[index]] =
        each(history.points, [&](const auto& point) { return point.sending_bps[index]; });
  return json::serialize(json::object{{"to", segment.peer},
                                      {"rate_bps", whole_or_null(segment.sharing.rate)},
                                      {"classes", tools::to_json(segment.sharing.classes)},
                                      {"busiest_hosts", tools::to_json(segment.sharing.busiest_hosts)},
                                      {"arriving", tools::to_json(segment.inflow)},
                                      {"age_s", ages_of(history.points)},
                                      {"sending_bps", std::move(rates)}});
}

}  // namespace shortpipe::tools::http
