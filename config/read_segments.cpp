#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

template <class Parser>
auto parse_unless_auto(const Field& field, const Parser& parser) {
  return field.says("auto") ? std::nullopt : field.parse(parser);
}

// The keys of one direction: the segment's own, or those under `sent_by`.
Sending parse_sending(const Fields& fields, Transport transport) {
  const auto parse_offered = [&](std::string_view text) {
    std::string name = parse_algorithm(text);
    if (transport != Transport::kQuic || quic_has(name)) return name;
    throw InputError(
        fmt::format("QUIC has no {}; it has: {}", quote(name), fmt::join(kQuicAlgorithms, ", ")));
  };
  const auto parse_useful_fec = [&](std::string_view text) {
    const Fec fec = parse_fec(text);
    if (transport != Transport::kTcp || fec.repairs == 0) return fec;
    throw InputError("only packets on QUIC get repairs; add `transport: auto`, `mixed` or `quic`");
  };
  return {.congestion = parse_unless_auto(fields["congestion"], parse_offered),
          .buffer = parse_unless_auto(fields["buffer"], within(parse_size, kMinBuffer, kMaxBuffer)),
          .fec = fields["fec"].parse(parse_useful_fec).value_or(default_fec(transport))};
}

// These keys were all about TCP before there was a choice of transport.
bool tunes_tcp(const Field& entry) {
  const auto names = [](const Field& map, std::initializer_list<const char*> keys) {
    return std::ranges::any_of(keys,
                               [&](const char* key) { return map.peek(key) && !map.peek(key).says("auto"); });
  };
  const Field senders = entry.peek("sent_by");
  return names(entry, {"congestion", "buffer", "lanes"}) ||
         (senders.is_map() && std::ranges::any_of(senders.entries(), [&](const auto& sender) {
            return names(sender.value, {"congestion", "buffer"});
          }));
}

}  // namespace

void Reader::read_segment(const Field& entry) {
  if (entry.is_list_of_text()) {
    entry.refuse("write a segment as `- between: [A, B]`");
    segments_known_ = false;
    return;
  }
  const auto ends = read_between(entry.peek("between"));
  Segment segment{.between = ends.value_or(Ends{})};
  const std::string owner = ends ? fmt::format("segment {}-{}", (*ends)[0], (*ends)[1]) : "a segment";
  const Fields fields(entry, owner,
                      {"between", "name", "address", "interface", "proxy", "standby", "metered", "transport",
                       "congestion", "buffer", "lanes", "rate", "fec", "sent_by", "lab"});
  fields.required("between");

  read_segment_name(fields, segment);
  read_uplinks(fields, segment);
  segment.standby = fields["standby"].parse(parse_bool).value_or(segment.standby);
  segment.metered = fields["metered"].parse(parse_bool).value_or(segment.metered);
  // A misspelt transport stands for the one that allows most, so that it is the only error.
  segment.transport = !fields["transport"] && tunes_tcp(entry)
                          ? Transport::kTcp
                          : fields["transport"].parse(parse_transport).value_or(Transport::kAuto);
  read_lane_proxies(fields, segment);
  read_sending(fields, segment);
  segment.lanes =
      parse_unless_auto(fields["lanes"], [](auto text) { return parse_count(text, 1, kMaxLanes); });
  if (fields["lab"]) segment.lab = read_lab(fields["lab"], owner, segment);
  if (!ends) segments_known_ = false;
  network_.segments.push_back(std::move(segment));
}

std::optional<Reader::Ends> Reader::read_between(const Field& between) {
  if (!between) return std::nullopt;
  const std::vector<Field> items = between.items();
  if (items.size() != 2) {
    between.refuse("give exactly two nodes, as [A, B]");
    return std::nullopt;
  }
  const auto a = read_node_name(items[0]);
  const auto b = read_node_name(items[1]);
  if (!a || !b) return std::nullopt;
  if (*a == *b) {
    between.refuse(fmt::format("a segment joins two different nodes, not {} and itself", *a));
    return std::nullopt;
  }
  facts_to_fill(*a).neighbours.insert(*b);
  facts_to_fill(*b).neighbours.insert(*a);
  return Ends{*a, *b};
}

// Here and below, the names in `segment.between` are empty if they were bad.
void Reader::read_segment_name(const Fields& fields, Segment& segment) {
  const auto& [a, b] = segment.between;
  const Field name = fields["name"];
  if (!name && !a.empty() && !unnamed_segments_.insert({std::min(a, b), std::max(a, b)}).second) {
    fields["between"].refuse(fmt::format(
        "a second segment between {} and {} needs a 'name'; one segment serves both directions", a, b));
  }
  segment.name = name.parse(parse_name).value_or("");
  if (segment.name.empty()) return;
  // A chain lists both kinds of name.
  if (facts_.contains(lower_case(segment.name))) {
    name.refuse(fmt::format("{} is the name of a node", quote(segment.name)));
  } else if (!named_segments_.emplace(lower_case(segment.name), network_.segments.size()).second) {
    name.refuse(fmt::format("another segment is already named {}", quote(segment.name)));
  }
}

void Reader::read_uplinks(const Fields& fields, Segment& segment) {
  const std::array addresses = by_end(fields["address"], "address", segment);
  const std::array interfaces = by_end(fields["interface"], "interface", segment);
  const auto& [a, b] = segment.between;
  if (a.empty()) return;
  for (const size_t end : {0, 1}) {
    Node& node = network_.nodes[facts(segment.between[end]).index];
    const uint16_t port = node.address          ? node.address->port
                          : node.listen.empty() ? kDefaultPort
                                                : node.listen[0].port;
    segment.address[end] = addresses[end].parse([&](auto text) { return parse_host_port(text, port); });
    if (segment.address[end] && node.listen.empty())
      node.listen = {{IpAddress{Family::kIpv6}, segment.address[end]->port}};
    segment.interface[end] = interfaces[end].parse(parse_interface);
  }
  if (purpose_ != Purpose::kLab && !facts(a).has_address && !facts(b).has_address && !addresses[0] &&
      !addresses[1] && !fields["address"].is_text())
    fields["between"].refuse(
        fmt::format("neither {} nor {} has an 'address', so neither can dial the other", a, b));
}

void Reader::read_lane_proxies(const Fields& fields, Segment& segment) {
  const std::array proxies = by_end(fields["proxy"], "proxy", segment);
  for (const size_t end : {0, 1}) {
    segment.proxy[end] = proxies[end].parse(parse_proxy);
    const std::string& other = segment.between[1 - end];
    if (segment.proxy[end] && purpose_ != Purpose::kLab && !facts(other).has_address &&
        !segment.address[1 - end])
      proxies[end].refuse(fmt::format("{} has no 'address' for the proxy to dial", other));
  }
  if (!segment.has_proxy()) return;
  if (needs_udp(segment.transport))
    fields["transport"].refuse("an HTTP proxy carries only TCP; remove this, or the segment's 'proxy'");
  segment.transport = Transport::kTcp;
}

// The values of a map from the segment's nodes, in the order of `between`.
std::array<Field, 2> Reader::by_end(const Field& map, std::string_view key, const Segment& segment) {
  std::array values{map.absent(), map.absent()};
  if (map.is_text()) {
    map.refuse(fmt::format("say whose it is, as `{}: {{NODE: ...}}`", key));
    return values;
  }
  for (const auto& [name, place, value] : map.entries()) {
    const auto node = read_node_name(place);
    if (!node || segment.between[0].empty()) continue;
    const size_t end = *node == segment.between[0] ? 0 : 1;
    if (*node != segment.between[end]) {
      place.refuse(fmt::format("{} is not an end of this segment; {} takes {} and {}", *node, key,
                               segment.between[0], segment.between[1]));
    } else if (std::exchange(values[end], value)) {
      place.refuse(fmt::format("repeated node {} in {}", quote(name), key));
    }
  }
  return values;
}

void Reader::read_sending(const Fields& fields, Segment& segment) {
  const bool ends_known = !segment.between[0].empty();
  segment.sent_by.fill(parse_sending(fields, segment.transport));
  std::array<Field, 2> congestion{fields["congestion"], fields["congestion"]};
  std::array<Field, 2> rates{fields["rate"], fields["rate"]};
  for (Sending& sending : segment.sent_by) sending.rate = read_rate(fields["rate"]);
  const std::array senders = by_end(fields["sent_by"], "sent_by", segment);

  for (const size_t end : {0, 1}) {
    if (!senders[end]) continue;
    const Fields own(senders[end], "sent_by " + quote(segment.between[end]),
                     {"congestion", "buffer", "rate", "fec"});
    const Sending sending = parse_sending(own, segment.transport);
    if (own["fec"]) segment.sent_by[end].fec = sending.fec;
    if (own["buffer"]) segment.sent_by[end].buffer = sending.buffer;
    if (own["rate"]) {
      segment.sent_by[end].rate = read_rate(own["rate"]);
      rates[end] = own["rate"];
    }
    if (own["congestion"]) {
      segment.sent_by[end].congestion = sending.congestion;
      congestion[end] = own["congestion"];
    }
  }

  for (const size_t end : {0, 1}) {
    if (const auto& rate = segment.sent_by[end].rate) check_guarantees(rates[end], *rate);
    const std::optional<std::string>& algorithm = segment.sent_by[end].congestion;
    if (algorithm == kFixedRate && says_no_rate(rates[end]))
      congestion[end].refuse("fixed needs a 'rate': the capacity of the link, such as `rate: 100mbit`");
    if (algorithm && ends_known && segment.transport != Transport::kQuic)
      facts_to_fill(segment.between[end]).algorithms.emplace_back(*algorithm, congestion[end].place());
  }
}

}  // namespace shortpipe::config
