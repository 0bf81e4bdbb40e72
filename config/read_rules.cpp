#include <fmt/core.h>
#include <netinet/in.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

bool has_ports(uint8_t protocol) {
  return protocol == IPPROTO_TCP || protocol == IPPROTO_UDP || protocol == IPPROTO_SCTP ||
         protocol == IPPROTO_UDPLITE || protocol == IPPROTO_DCCP;
}

}  // namespace

void Reader::read_ends(const Field& list, std::vector<Prefix>& prefixes, std::vector<std::string>& nodes) {
  for (const Field& item : list.one_or_more()) {
    const std::string text = item.is_text() ? *item.parse(lower_case) : "";
    const bool is_name = (facts_.contains(text) || sites_.contains(text)) && !Prefix::parse(text);
    // What could be neither gets the message for an address.
    if (!is_name && (text.find_first_of(":/") != std::string::npos || text.empty() ||
                     std::isalpha(static_cast<unsigned char>(text[0])) == 0)) {
      if (const std::optional<Prefix> prefix = item.parse(parse_prefix)) prefixes.push_back(*prefix);
    } else if (const std::optional<std::string> name = read_node_or_site(item)) {
      for (const Node* node : nodes_named(*name)) {
        if (std::ranges::count(nodes, node->name) == 0) nodes.push_back(node->name);
      }
    }
  }
}

Match Reader::read_match(const Field& map) {
  if (map.is_null()) map.refuse("is empty; write `match: {}` to match everything");
  const Fields fields(map, "a match", {"protocol", "from", "to", "port", "source_port", "dscp"});
  Match match{.source_ports = fields["source_port"].parse_each(parse_port_range),
              .ports = fields["port"].parse_each(parse_port_range),
              .dscps = fields["dscp"].parse_each(parse_dscp)};
  read_ends(fields["from"], match.from, match.from_nodes);
  read_ends(fields["to"], match.to, match.to_nodes);
  for (const std::vector<uint8_t>& numbers : fields["protocol"].parse_each(parse_protocol)) {
    match.protocols.insert(match.protocols.end(), numbers.begin(), numbers.end());
  }
  const bool needs_ports = !match.ports.empty() || !match.source_ports.empty();
  if (needs_ports && !match.protocols.empty() && std::ranges::none_of(match.protocols, has_ports)) {
    fields["protocol"].refuse("has no ports, so this rule could never match; remove the port");
  }
  return match;
}

std::optional<Chain> Reader::read_chain(const Field& list) {
  if (!list) return std::nullopt;
  const std::vector<Field> items = list.items();
  const auto names_segment = [&](const Field& item) {
    return item.is_text() && named_segments_.contains(*item.parse(lower_case));
  };
  const size_t nodes = items.size() - static_cast<size_t>(std::ranges::count_if(items, names_segment));
  if (nodes < 2 || nodes > kMaxChainNodes) {
    list.refuse(fmt::format("a chain lists 2 to {} nodes, as [A, B, C]", kMaxChainNodes));
    return std::nullopt;
  }
  Chain chain;
  std::optional<std::string> previous;
  std::optional<Field> named;
  for (const Field& item : items) {
    if (names_segment(item)) {
      if (named || &item == &items.front() || &item == &items.back())
        item.refuse(fmt::format("{} is a segment; put it between its two nodes", *item.parse(quote)));
      named = item;
      continue;
    }
    const auto node = read_node_name(item);
    if (node && std::ranges::find(chain.nodes, *node) != chain.nodes.end()) {
      item.refuse(fmt::format("the chain passes {} twice", *node));
    } else if (node) {
      if (previous && segments_known_) check_hop(item, {*previous, *node}, named, chain);
      chain.nodes.push_back(*node);
    }
    previous = node;
    named.reset();
  }
  return chain.nodes.size() == nodes ? std::optional(chain) : std::nullopt;
}

void Reader::check_hop(const Field& item, const Ends& ends, const std::optional<Field>& named, Chain& chain) {
  const auto& [from, to] = ends;
  if (named) {
    const Segment& segment = network_.segments[named_segments_.at(*named->parse(lower_case))];
    chain.segments[chain.nodes.size() - 1] = segment.name;
    if (!std::ranges::is_permutation(segment.between, ends)) {
      named->refuse(fmt::format("{} joins {} and {}, not {} and {}", segment.name, segment.between[0],
                                segment.between[1], from, to));
    }
  } else if (!facts(to).neighbours.contains(from)) {
    item.refuse(
        fmt::format("no segment joins {0} and {1}; add `- between: [{0}, {1}]` to 'segments'", from, to));
  }
}

void Reader::read_rule(const Field& entry) {
  const Fields fields(entry, "a rule", {"match", "mode", "open", "chain", "class", "paths"});
  const Field match = fields.required("match");
  if (match && entry.entries().size() == 1)
    entry.refuse("this rule sets nothing; add 'mode', 'open', 'chain', 'class' or 'paths'");
  network_.rules.push_back({.match = read_match(match),
                            .mode = fields["mode"].parse(parse_mode),
                            .open = fields["open"].parse(parse_opening),
                            .chain = read_chain(fields["chain"]),
                            .traffic_class = read_class_name(fields["class"]),
                            .paths = fields["paths"].parse(parse_paths),
                            .written_at = {entry.place().line, entry.place().column}});
}

}  // namespace shortpipe::config
