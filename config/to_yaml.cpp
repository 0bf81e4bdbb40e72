#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/hash.hpp"
#include "config/load.hpp"
#include "config/values.hpp"

// Every value is written exactly, in base units. Validated names and hosts need quotes, but no escapes.
namespace shortpipe::config {
namespace {

std::string scalar(std::string_view text) { return fmt::format("\"{}\"", text); }
std::string scalar(unsigned number) { return std::to_string(number); }
std::string scalar(double number) { return fmt::format("{}", number); }
std::string scalar(Bytes size) { return fmt::format("{}B", size.count); }
std::string scalar(Rate rate) { return fmt::format("{}bit", rate.bits_per_second); }
std::string percent(double share) { return fmt::format("{:.12g}%", share * 100); }
std::string scalar(Portion portion) {
  return portion.is_share() ? percent(portion.share) : scalar(portion.rate);
}
std::string scalar(Duration time) { return fmt::format("{}us", time.count()); }
std::string scalar(PortRange ports) { return fmt::format("{}-{}", ports.first, ports.last); }
std::string scalar(uint8_t number) { return std::to_string(number); }
std::string scalar(Mode mode) { return scalar(kModeNames[static_cast<size_t>(mode)]); }
std::string scalar(Opening open) { return scalar(kOpeningNames[static_cast<size_t>(open)]); }
std::string scalar(Paths paths) { return scalar(kPathsNames[static_cast<size_t>(paths)]); }
std::string scalar(const PublicKey& key) { return scalar(to_string(key)); }
std::string scalar(const IpAddress& address) { return scalar(to_string(address)); }
std::string scalar(const Prefix& prefix) { return scalar(to_string(prefix)); }
std::string scalar(const Endpoint& endpoint) { return scalar(to_string(endpoint)); }
std::string scalar(const HostPort& target) { return scalar(to_string(target)); }

// A user's name may have a backslash, which single quotes leave alone.
std::string scalar(const HttpProxy& proxy) {
  return fmt::format("'http://{}{}{}'", proxy.user, proxy.user.empty() ? "" : "@", to_string(proxy.address));
}

template <class Item>
std::string scalar(const std::vector<Item>& items) {
  std::vector<std::string> texts;
  texts.reserve(items.size());
  for (const Item& item : items) texts.push_back(scalar(item));
  return fmt::format("[{}]", fmt::join(texts, ", "));
}

std::string scalar(const Chain& chain) {
  std::vector<std::string> names;
  for (size_t node = 0; node < chain.nodes.size(); ++node) {
    names.push_back(chain.nodes[node]);
    if (chain.segments.contains(node)) names.push_back(chain.segments.at(node));
  }
  return scalar(names);
}

// A map on one line, without the keys that are unset or empty.
class Map {
 public:
  Map& raw(std::string_view key, std::string_view yaml) {
    entries_.push_back(fmt::format("{}: {}", key, yaml));
    return *this;
  }
  template <class Typed>
  Map& add(std::string_view key, const Typed& value) {
    return raw(key, scalar(value));
  }
  template <class Typed>
  Map& add(std::string_view key, const std::optional<Typed>& value) {
    return value ? add(key, *value) : *this;
  }
  template <class Typed>
  Map& add(std::string_view key, const std::vector<Typed>& values) {
    return values.empty() ? *this : raw(key, scalar(values));
  }
  // For a key that was once a single value, and must keep its digest.
  template <class Typed>
  Map& add_one_or_more(std::string_view key, const std::vector<Typed>& values) {
    return values.size() == 1 ? add(key, values[0]) : add(key, values);
  }
  Map& add(std::string_view key, const Map& inner) {
    return inner.entries_.empty() ? *this : raw(key, inner.text());
  }
  std::string text() const { return fmt::format("{{{}}}", fmt::join(entries_, ", ")); }

 private:
  std::vector<std::string> entries_;
};

std::string line_of(const Node& node) {
  Map map;
  map.add("public_key", node.public_keys).add("address", node.address).add_one_or_more("listen", node.listen);
  map.add("ip", node.ips).add("subnets", node.subnets).add("memory", node.memory);
  map.add("internet_via", node.internet_via).add("http", node.http);
  map.add("virtual_ip", node.virtual_ip).add("export_routes", node.export_routes);
  if (!node.site.empty()) map.add("site", node.site);
  if (node.when_unreachable == WhenUnreachable::kDirect) map.raw("when_unreachable", "direct");
  if (node.masquerade) map.raw("masquerade", "true");
  if (node.internet) map.raw("internet", "true");
  if (node.when_down == WhenDown::kBlock) map.raw("when_down", "block");
  return fmt::format("{}: {}", scalar(node.name), map.text());
}

Transport implied_transport(const Segment& segment) {
  const auto is_tuned = [](const Sending& sending) { return sending.congestion || sending.buffer; };
  return segment.lanes || segment.has_proxy() || std::ranges::any_of(segment.sent_by, is_tuned)
             ? Transport::kTcp
             : Transport::kAuto;
}

Map map_of(const Policer& policer) { return Map().add("rate", policer.rate).add("burst", policer.burst); }

Map with_direction(Map map, const LabLink& link) {
  map.raw("loss", percent(link.loss)).add("queue", link.queue).add("burst", link.burst);
  std::vector<std::string> steps;
  steps.reserve(link.schedule.size());
  for (const auto& [rate, length] : link.schedule)
    steps.push_back(Map().add("rate", rate).add("for", length).text());
  if (!steps.empty()) map.raw("schedule", fmt::format("[{}]", fmt::join(steps, ", ")));
  if (link.jitter > 0s) map.add("jitter", link.jitter);
  if (const auto& reorder = link.reorder)
    map.add("reorder", Map().raw("share", percent(reorder->share)).add("delay", reorder->delay));
  if (const auto& outage = link.outage) {
    Map times = Map().add("every", outage->every).add("for", outage->length);
    map.add("outage", times.raw("packets", outage->holds ? "hold" : "drop"));
  }
  if (link.policer) map.add("policer", map_of(*link.policer));
  if (link.udp_policer) map.add("udp", map_of(*link.udp_policer));
  if (link.blocks_udp) map.raw("udp", "blocked");
  return map;
}

Map map_of(const TwoWayLink& link, const std::array<std::string, 2>& between) {
  Map map;
  if (link[0] == link[1]) {
    map = with_direction(Map().add("rate", link[0].rate).add("rtt", link[0].rtt), link[0]);
  } else {
    Map senders;
    for (const size_t end : {0, 1})
      senders.add(scalar(between[end]), with_direction(Map().add("rate", link[end].rate), link[end]));
    map.add("rtt", link[0].rtt).add("sent_by", senders);
  }
  if (link[0].ipv6) map.raw("ipv6", "true");
  return map;
}

std::string line_of(const Segment& segment) {
  Map senders;
  Map addresses;
  Map interfaces;
  Map proxies;
  for (const size_t end : {0, 1}) {
    addresses.add(scalar(segment.between[end]), segment.address[end]);
    interfaces.add(scalar(segment.between[end]), segment.interface[end]);
    proxies.add(scalar(segment.between[end]), segment.proxy[end]);
    const auto& [congestion, buffer, rate, fec] = segment.sent_by[end];
    Map sending = Map().add("congestion", congestion).add("buffer", buffer).add("rate", rate);
    if (fec != default_fec(segment.transport)) sending.add("fec", to_string(fec));
    senders.add(scalar(segment.between[end]), sending);
  }
  Map map;
  map.add("between", Chain{{segment.between[0], segment.between[1]}}).add("lanes", segment.lanes);
  map.add("sent_by", senders).add("address", addresses).add("interface", interfaces).add("proxy", proxies);
  if (!segment.name.empty()) map.add("name", segment.name);
  if (segment.transport != implied_transport(segment)) map.add("transport", to_string(segment.transport));
  if (segment.standby) map.raw("standby", "true");
  if (segment.metered) map.raw("metered", "true");
  if (segment.lab) map.add("lab", map_of(*segment.lab, segment.between));
  return "- " + map.text();
}

std::string line_of(const Chain& chain) { return "- " + scalar(chain); }

std::string line_of(const TrafficClass& traffic_class) {
  Map map;
  map.add("priority", traffic_class.priority).add("max", traffic_class.max);
  if (traffic_class.min != Portion()) map.add("min", traffic_class.min);
  return fmt::format("{}: {}", scalar(traffic_class.name), map.text());
}

std::vector<std::string> with_prefixes(std::vector<std::string> nodes, const std::vector<Prefix>& prefixes) {
  for (const Prefix& prefix : prefixes) nodes.push_back(to_string(prefix));
  return nodes;
}

std::string line_of(const Rule& rule) {
  Map match;
  match.add("protocol", rule.match.protocols)
      .add("from", with_prefixes(rule.match.from_nodes, rule.match.from));
  match.add("to", with_prefixes(rule.match.to_nodes, rule.match.to));
  match.add("source_port", rule.match.source_ports)
      .add("port", rule.match.ports)
      .add("dscp", rule.match.dscps);
  Map map;
  map.raw("match", match.text()).add("mode", rule.mode).add("open", rule.open).add("chain", rule.chain);
  map.add("class", rule.traffic_class).add("paths", rule.paths);
  return "- " + map.text();
}

std::string line_of(const Forward& forward) {
  Map map;
  map.add("name", forward.name).add("entry", forward.entry).add("listen", forward.listen);
  std::vector<std::string> reached = with_prefixes({}, forward.reaches);
  if (forward.reaches_internet) reached.emplace_back("internet");
  map.add("exit", forward.exit).add_one_or_more("to", forward.to).add("to", reached);
  map.add("allow", forward.allow).add("chain", forward.chain).add("class", forward.traffic_class);
  if (forward.kind == Forward::Kind::kUdp) map.raw("protocol", "udp");
  if (forward.sends_proxy_header) map.raw("proxy_protocol", "v2");
  if (forward.paths != Paths::kBest) map.add("paths", forward.paths);
  return "- " + map.text();
}

template <class Item>
std::string section(std::string_view key, const std::vector<Item>& items) {
  std::string text = fmt::format("{}:{}\n", key, items.empty() ? " []" : "");
  for (const Item& item : items) text += fmt::format("  {}\n", line_of(item));
  return text;
}

}  // namespace

std::string to_yaml(const Network& network) {
  const std::string end_to_end =
      network.end_to_end == EndToEnd::kPreferred
          ? ""
          : fmt::format("end_to_end: {}\n", scalar(kEndToEndNames[static_cast<size_t>(network.end_to_end)]));
  const auto first_proxy = std::ranges::find(network.forwards, Forward::Kind::kProxy, &Forward::kind);
  const std::vector forwards(network.forwards.begin(), first_proxy);
  const std::vector proxies(first_proxy, network.forwards.end());
  return "version: 1\n" + end_to_end + section("nodes", network.nodes) +
         section("segments", network.segments) + section("chains", network.chains) +
         section("rules", network.rules) + section("forwards", forwards) +
         (proxies.empty() ? "" : section("proxies", proxies)) +
         (network.classes.empty() ? "" : section("classes", network.classes));
}

// Settings at their defaults are left out, so a release that adds one still gives the same digest.
uint64_t digest_of(const Network& network) {
  // The first release left out `transport: tcp` and `fec: off`, which were its defaults.
  Network as_released = network;
  for (Segment& segment : as_released.segments) {
    if (needs_udp(segment.transport)) continue;
    segment.transport = implied_transport(segment);
    for (Sending& sending : segment.sent_by) {
      if (sending.fec.repairs == 0) sending.fec = default_fec(segment.transport);
    }
  }
  uint64_t digest = 0;
  for (const char byte : to_yaml(as_released)) digest = hash_of({digest, static_cast<uint8_t>(byte)});
  return digest;
}

}  // namespace shortpipe::config
