#include "tools/http/metrics.hpp"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include "tools/control/path_names.hpp"

namespace shortpipe::tools::http {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;
using Segment = tunnel::SegmentSnapshot;

class Family {
 public:
  // As Prometheus has it, a name that ends in _total is a counter's.
  Family(std::vector<prometheus::MetricFamily>& all, std::string_view name, std::string_view help)
      : family_(all.emplace_back(
            prometheus::MetricFamily{"shortpipe_" + std::string(name), std::string(help),
                                     name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge})) {}

  void add(auto number, Labels labels = {}) {
    const auto value = static_cast<double>(number);
    family_.metric.push_back({.label = std::move(labels), .counter = {value}, .gauge = {value}});
  }

 private:
  prometheus::MetricFamily& family_;
};

double bytes_per_second(Rate rate) { return rate.bits_per_second / 8; }

void add_node(std::vector<prometheus::MetricFamily>& all, const Vitals& vitals) {
  Family(all, "info", "This node's name and version.")
      .add(1, {{"name", vitals.name}, {"version", SHORTPIPE_VERSION}});
  Family(all, "start_time_seconds", "When this node started, since 1970.").add(to_seconds(vitals.started));
  Family(all, "ready", "Whether a segment is up, the host's set-up stands, and this node is not stopping.")
      .add(vitals.is_ready());
  Family(all, "loop_cpu_seconds_total", "Processor time of the one thread that carries the traffic.")
      .add(to_seconds(vitals.loop_cpu));
  Family(all, "longest_turn_seconds",
         "The longest that all traffic waited for that thread in the last minute.")
      .add(to_seconds(vitals.longest_turn));
  Family(all, "flows", "Flows that enter or leave here.").add(vitals.flows);
  Family(all, "name_clash", "Whether another live process has this node's name.").add(vitals.has_namesake);
  Family(all, "shunned_paths", "Paths that are shunned for delivering bad frames.")
      .add(vitals.shunned_paths.size());
  Family(all, "memory_used_bytes", "Queued and unacknowledged data.").add(vitals.memory_used.count);
  Family(all, "memory_budget_bytes", "The limit on that data.").add(vitals.memory_budget.count);
  Family(all, "log_lines_dropped_total", "Log lines lost because standard error did not keep up.")
      .add(vitals.dropped_log_lines);
  for (const auto& [name, help, member] : tunnel::kCounters)
    Family(all, std::string(name) + "_total", help).add(vitals.counters.*member);
}

Labels labels_of(const Vitals& vitals, const Segment& segment) {
  return {{"from", vitals.name}, {"to", segment.peer}, {"segment", segment.name}};
}

void add_classes(std::vector<prometheus::MetricFamily>& all, const Vitals& vitals) {
  using Class = tunnel::ClassReport;
  const auto each = [&](const std::string& name, std::string_view help, auto value_of) {
    Family family(all, "class_" + name, help);
    for (const Segment& segment : vitals.segments) {
      for (const Class& report : segment.sharing.classes) {
        Labels labels = labels_of(vitals, segment);
        labels.push_back({"class", report.name});
        family.add(value_of(report), std::move(labels));
      }
    }
  };
  each("sent_bytes_total", "The class's bytes on the wire.", [](const Class& c) { return c.sent.count; });
  each("backlog_bytes", "What waits in the class's queue.", [](const Class& c) { return c.backlog.count; });
  each("delay_seconds", "The recent mean wait in that queue.",
       [](const Class& c) { return to_seconds(c.delay); });
  each("dropped_packets_total", "Packets dropped from it.", [](const Class& c) { return c.dropped_packets; });
  each("marked_packets_total", "Packets marked with ECN instead.",
       [](const Class& c) { return c.marked_packets; });
}

void add_segments(std::vector<prometheus::MetricFamily>& all, const Vitals& vitals) {
  const auto each = [&](const std::string& name, std::string_view help, auto value_of) {
    Family family(all, "segment_" + name, help);
    for (const Segment& segment : vitals.segments) family.add(value_of(segment), labels_of(vitals, segment));
  };
  each("up", "Whether the segment has its lanes.", [](const Segment& s) { return s.up(); });
  each("rtt_seconds", "The smoothed round trip.",
       [](const Segment& s) { return to_seconds(s.measured.rtt); });
  each("min_rtt_seconds", "The least recent round trip.",
       [](const Segment& s) { return to_seconds(s.measured.min_rtt); });
  each("loss_ratio", "The share of recent packets that were lost.",
       [](const Segment& s) { return s.measured.loss; });
  each("sent_bytes_total", "Bytes delivered to the neighbour.",
       [](const Segment& s) { return s.measured.sent.count; });
  each("received_bytes_total", "Bytes received from the neighbour.",
       [](const Segment& s) { return s.measured.received.count; });
  each("wire_sent_bytes_total", "IP bytes sent, with headers, handshakes, acknowledgements and repairs.",
       [](const Segment& s) { return s.wire_sent.count; });
  each("wire_received_bytes_total", "IP bytes received, counted in the same way.",
       [](const Segment& s) { return s.wire_received.count; });
  each("metered", "Whether the file calls the segment metered.", [](const Segment& s) { return s.metered; });
  each("capacity_bytes_per_second", "The most that the segment lately carried.",
       [](const Segment& s) { return bytes_per_second(s.measured.capacity); });
  each("window_bytes", "The lanes' congestion windows, when last busy.",
       [](const Segment& s) { return s.measured.window.count; });
  each("buffer_limited_seconds", "For how long a buffer, not the path, has been stopping the sender.",
       [](const Segment& s) { return to_seconds(s.measured.buffer_limited_for); });
  each("buffer_bytes", "The chosen socket buffer; 0 when it is left to the kernel.",
       [](const Segment& s) { return s.tuning.buffer.value_or(Bytes{}).count; });
  each("rate_limit_bytes_per_second", "The rate that it is shaped to; 0 for none.",
       [](const Segment& s) { return bytes_per_second(s.sharing.rate.value_or(Rate())); });
  each("lanes", "The chosen number of bulk lanes.", [](const Segment& s) { return s.tuning.lanes; });
  each("fallback", "Whether it is on TCP because QUIC does not get through.",
       [](const Segment& s) { return s.tuning.transport_state.fallback; });
  each("fec_ratio", "Repairs for each original, in a full block of datagrams.", [](const Segment& s) {
    return s.tuning.transport_state.repairs / std::max<double>(s.tuning.transport_state.originals, 1);
  });

  const auto info = [&](const std::string& name, const char* label, std::string_view help, auto text_of) {
    Family family(all, "segment_" + name + "_info", help);
    for (const Segment& segment : vitals.segments) {
      Labels labels = labels_of(vitals, segment);
      labels.push_back({label, text_of(segment.tuning)});
      family.add(1, std::move(labels));
    }
  };
  info("congestion", "algorithm", "The chosen congestion control.",
       [](const tunnel::Tuning& t) { return t.congestion; });
  info("transport", "transport", "The transport in use.",
       [](const tunnel::Tuning& t) { return to_string(t.transport_state.transport); });
}

void add_paths(std::vector<prometheus::MetricFamily>& all, const Vitals& vitals,
               const tunnel::NetworkSnapshot& network) {
  const std::vector<PathUse> uses = uses_of_paths(vitals, network);
  const auto each = [&](const std::string& name, std::string_view help, auto value_of) {
    Family family(all, "path_" + name, help);
    for (const PathUse& use : uses) {
      std::string path;
      for (const std::string& step : use.path.chain) path += (path.empty() ? "" : " > ") + step;
      family.add(value_of(use), {{"from", vitals.name}, {"to", use.to}, {"path", path}});
    }
  };
  each("up", "Whether each segment of the path is up, and answers.", [](const PathUse& p) { return p.up; });
  each("sent_bytes_total", "Bonded and duplicated traffic that this edge sent on the path.",
       [](const PathUse& p) { return p.out.bytes.count; });
  each("received_bytes_total", "The same that it received.",
       [](const PathUse& p) { return p.in.bytes.count; });
  each("sending_ratio", "The path's share of that traffic to its far edge, in the last second.",
       [](const PathUse& p) { return p.out.rate_share.value_or(0); });
  each("receiving_ratio", "The same, from its far edge.",
       [](const PathUse& p) { return p.in.rate_share.value_or(0); });
}

}  // namespace

std::string render_metrics(const Vitals& vitals, const tunnel::NetworkSnapshot& network) {
  std::vector<prometheus::MetricFamily> all;
  add_node(all, vitals);
  add_segments(all, vitals);
  add_classes(all, vitals);
  add_paths(all, vitals, network);
  Family reachable(all, "node_reachable", "Whether a chain to the other node is up.");
  for (const tunnel::NetworkSnapshot::Node& node : network.nodes) {
    if (node.name != vitals.name) reachable.add(node.reachable, {{"from", vitals.name}, {"to", node.name}});
  }
  Family sealed(all, "node_sealed", "Whether traffic with the other edge is kept from every transit node.");
  for (const tunnel::NetworkSnapshot::Node& node : network.nodes) {
    if (node.seal) sealed.add(is_private(*node.seal), {{"from", vitals.name}, {"to", node.name}});
  }
  const prometheus::Serializer& serializer = prometheus::TextSerializer();
  return serializer.Serialize(all);
}

}  // namespace shortpipe::tools::http
