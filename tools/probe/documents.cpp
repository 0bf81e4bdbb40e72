#include "tools/probe/documents.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "tools/control/paths_json.hpp"
#include "tools/control/reports.hpp"
#include "tools/control/seal_json.hpp"
#include "tools/control/transport_json.hpp"
#include "tools/probe/attempt_json.hpp"
#include "tools/probe/verdict.hpp"

namespace shortpipe::tools::probe {
namespace {

namespace json = boost::json;
using Stop = TracedPath::Stop;

uint64_t bps(Rate rate) { return static_cast<uint64_t>(rate.bits_per_second); }

json::value milliseconds(std::optional<Duration> time) {
  return time ? json::value(to_milliseconds(*time)) : nullptr;
}

json::value unless_zero(Bytes size) { return size.count > 0 ? json::value(size.count) : nullptr; }

json::value describe(const SegmentReading* segment) {
  if (segment == nullptr || !segment->up) return nullptr;
  return with(segment->transport_state, {{"rtt_ms", milliseconds(segment->rtt)},
                                         {"min_rtt_ms", milliseconds(segment->min_rtt)},
                                         {"loss", segment->loss},
                                         {"sending_bps", bps(segment->sending)},
                                         {"capacity_bps", bps(segment->capacity)},
                                         {"congestion", segment->congestion},
                                         {"buffer_bytes", unless_zero(segment->buffer)},
                                         {"lanes", segment->lanes},
                                         {"reason", segment->reason}});
}

std::string why_down(const Stop& near, const Stop& far) {
  if (near.round_trips.empty())
    return fmt::format("{} cannot say why: {}", near.name, near.failure.value_or(""));
  const SegmentReading* segment = near.reading.find(far.segment);
  if (segment == nullptr) return fmt::format("the network file of {} does not have it", near.name);
  if (segment->up) return fmt::format("{} has only just connected", far.name);
  return fmt::format("{} reports: {}", near.name, segment->reason);
}

json::object describe_hop(const TracedPath& trace, size_t place) {
  const Stop& near = trace.stops[place - 1];
  const Stop& far = trace.stops[place];
  json::object hop{
      {"from", near.name},
      {"to", far.name},
      {"segment", far.label.empty() ? nullptr : json::value(far.label)},
      {"metered", far.metered},
      {"file", far.file_digest ? json::value(version_of_file(*far.file_digest)) : nullptr},
      {"state", place < trace.reached ? "up" : "unknown"},
      {"error", far.failure ? json::value(*far.failure) : nullptr},
      {"echo_ms", far.round_trips.empty() ? nullptr : milliseconds(std::ranges::min(far.round_trips))},
      {"forward", describe(near.reading.find(far.segment))},
      {"reverse", describe(far.reading.find(far.segment))}};
  if (place == trace.reached) {
    hop["state"] = "down";
    hop["error"] = why_down(near, far);
  }
  return hop;
}

json::array describe_hops(const TracedPath& path) {
  json::array hops;
  for (size_t place = 1; place < path.stops.size(); ++place) hops.push_back(describe_hop(path, place));
  return hops;
}

json::object describe(const Verdict& verdict) {
  return {{"limit", name_of(verdict.limit)},
          {"place", json::array(verdict.place.begin(), verdict.place.end())},
          {"reason", verdict.reason},
          {"advice", verdict.advice}};
}

json::object describe(const NodeEvidence& node) {
  return {{"node", node.name},
          {"cpu_running", node.running},
          {"cpu_waiting", node.waiting},
          {"held_bytes", node.held.count},
          {"memory_bytes", node.memory.count},
          {"shed_bytes", node.shed.count}};
}

json::object describe(const HopEvidence& hop) {
  return with(hop.transport_state, {{"rtt_ms", milliseconds(hop.rtt)},
                                    {"min_rtt_ms", milliseconds(hop.min_rtt)},
                                    {"loss", hop.loss},
                                    {"sending_bps", bps(hop.carried)},
                                    {"capacity_bps", bps(hop.peak)},
                                    {"congestion", hop.congestion},
                                    {"buffer_bytes", unless_zero(hop.buffer)},
                                    {"lanes", hop.lanes},
                                    {"backlogged", hop.backlogged},
                                    {"buffer_limited", hop.buffer_limited},
                                    {"queueing", hop.queueing}});
}

json::object describe(const Run& run, const Verdict& verdict) {
  json::array nodes;
  for (const NodeEvidence& node : run.nodes) nodes.push_back(describe(node));
  json::array hops;
  double delivered = 1;
  for (const HopEvidence& hop : run.hops) {
    hops.push_back(describe(hop));
    delivered *= 1 - hop.loss;
  }
  return {{"from", run.nodes.front().name},
          {"to", run.nodes.back().name},
          {"goodput_bps", bps(run.goodput)},
          {"idle_rtt_ms", milliseconds(run.idle_rtt)},
          {"loaded_rtt_ms", milliseconds(run.loaded_rtt)},
          {"worst_rtt_ms", milliseconds(run.worst_rtt)},
          {"loss", 1 - delivered},
          {"bottleneck", describe(verdict)},
          {"nodes", std::move(nodes)},
          {"hops", std::move(hops)}};
}

json::object describe_bond(const Run& run, const std::vector<Run>& alone, const PathNames& names) {
  Rate total;
  for (const PathEvidence& path : run.paths) total = total + path.sending;
  json::array shares;
  for (const PathEvidence& path : run.paths) {
    json::object share = describe_path(names.follow(run.nodes.front().name, path.route));
    share["sending_bps"] = bps(path.sending);
    share["sending_share"] = share_or_null(share_of(path.sending, total));
    shares.push_back(std::move(share));
  }
  json::object bond = describe(run, judge_bond(run, alone));
  bond["shares"] = std::move(shares);
  // They would be those of one path alone.
  bond["loss"] = nullptr;
  bond["hops"] = json::array();
  return bond;
}

json::array older_nodes(bool far_edge_bonds, const std::string& far_edge) {
  json::array names;
  if (!far_edge_bonds) names.emplace_back(far_edge);
  return names;
}

}  // namespace

std::string describe_trace(const TraceResult& trace) {
  const TracedPath& first = trace.paths.at(0);
  if (first.stops.size() == 1 && !trace.attempt) {
    return describe_failure(fmt::format("the network file has no segments that lead from {} to {}",
                                        first.stops[0].name, trace.destination));
  }
  json::object document{{"from", first.stops[0].name},
                        {"to", trace.destination},
                        {"reachable", first.reached == first.stops.size()},
                        {"hops", describe_hops(first)}};
  document = with(trace.seal, std::move(document));
  document["file"] = version_of_file(first.stops[0].file_digest.value());
  if (trace.attempt) {
    json::object attempt = describe_attempt(trace);
    document["reachable"] = attempt.at("stops_at").is_null();
    document["conversation"] = std::move(attempt);
  }
  if (!trace.of_bond) return json::serialize(document);
  json::array paths;
  for (const TracedPath& path : trace.paths) {
    json::object described = describe_use(path.use);
    described["in_bond"] = path.in_bond;
    described["hops"] = describe_hops(path);
    paths.push_back(std::move(described));
  }
  document["paths"] = std::move(paths);
  document["older_nodes"] = older_nodes(trace.far_edge_bonds, trace.destination);
  return json::serialize(document);
}

std::string describe_progress(const Progress& progress) {
  return json::serialize(
      json::object{{"progress",
                    {{"run", progress.run},
                     {"runs", progress.runs},
                     {"from", progress.from},
                     {"to", progress.to},
                     {"goodput_bps", bps(progress.goodput)},
                     {"done", progress.done},
                     {"bonded", progress.bonded},
                     {"path", progress.path ? json::value(describe_path(*progress.path)) : json::value()}}}});
}

std::string describe_speedtest(const SpeedtestResult& result, const PathNames& names) {
  const std::vector<Run>& runs = result.runs;
  json::object test{{"chain", json::array(result.chain.begin(), result.chain.end())},
                    {"duration_s", to_seconds(result.run_length)},
                    {"metered", std::ranges::any_of(result.paths, &NamedPath::metered)}};
  // A bond's parts are its paths, and a chain's are its segments.
  json::array parts(result.bonded ? 0 : result.chain.size() - 1, json::object());
  if (result.bonded) {
    for (const NamedPath& path : result.paths) parts.push_back(describe_path(path));
  }
  for (const size_t back : {0, 1}) {
    const char* direction = back ? "reverse" : "forward";
    std::vector<Run> alone;
    for (json::value& part : parts) {
      const Run& run = alone.emplace_back(runs.at(2 * alone.size() + back));
      part.as_object()[direction] = describe(run, judge(run));
    }
    const Run& whole = runs.at(runs.size() - 2 + back);
    test[direction] =
        result.bonded ? describe_bond(whole, alone, names) : describe(whole, find_bottleneck(whole, alone));
  }
  test["segments"] = json::array();
  test[result.bonded ? "paths" : "segments"] = std::move(parts);
  test["older_nodes"] = older_nodes(result.far_edge_bonds, result.chain.back());
  return json::serialize(test);
}

std::string describe_failure(const std::string& why) { return json::serialize(json::object{{"error", why}}); }

std::string describe_bad_input(const std::string& why) {
  return json::serialize(json::object{{"error", why}, {"bad_input", true}});
}

}  // namespace shortpipe::tools::probe
