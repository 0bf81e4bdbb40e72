#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

// [::] takes both families, and 0.0.0.0 all of IPv4.
bool covers(const IpAddress& bound, const IpAddress& other) {
  return bound == other || bound == IpAddress{Family::kIpv6} || (bound == IpAddress{} && other.is_v4());
}

void check_listener(const Network& network, const Node& entry, const Endpoint& listen, const Field& field) {
  if (entry.listen && clash(listen, *entry.listen)) {
    field.refuse(fmt::format("{} clashes with {}, where {} listens for other nodes; choose another port",
                             to_string(listen), to_string(*entry.listen), entry.name));
  }
  if (entry.http && clash(listen, *entry.http)) {
    field.refuse(fmt::format("{} clashes with {}, the 'http' of {}; choose another port", to_string(listen),
                             to_string(*entry.http), entry.name));
  }
  const auto other = std::ranges::find_if(network.forwards, [&](const Forward& forward) {
    return forward.entry == entry.name && clash(listen, forward.listen);
  });
  if (other != network.forwards.end()) {
    field.refuse(fmt::format("{} clashes with {} of forward {} on {}; choose another port", to_string(listen),
                             to_string(other->listen), quote(other->name), entry.name));
  }
}

}  // namespace

bool clash(const Endpoint& a, const Endpoint& b) {
  return a.port == b.port && (covers(a.address, b.address) || covers(b.address, a.address));
}

void Reader::read_forwards(const Field& forwards) {
  for (const Node& node : network_.nodes) mark_island(node.name, facts(node.name).index);
  for (const Field& entry : forwards.items()) read_forward(entry);
}

void Reader::mark_island(const std::string& node, size_t island) {
  NodeFacts& reached = facts_to_fill(node);
  if (reached.island) return;
  reached.island = island;
  for (const std::string& neighbour : reached.neighbours) mark_island(neighbour, island);
}

void Reader::read_forward(const Field& map) {
  const auto name = map.peek("name").parse(parse_name);
  const Fields fields(map, name ? "forward " + *name : "a forward",
                      {"name", "entry", "listen", "exit", "to", "allow", "chain", "class", "paths"});
  fields.required("name");
  if (name && !forward_names_.insert(lower_case(*name)).second) {
    fields["name"].refuse(fmt::format("another forward is already named {}", quote(*name)));
  }
  const auto entry = read_node_name(fields.required("entry"));
  const auto exit = read_node_or_site(fields.required("exit"));
  const auto listen = fields.required("listen").parse([](auto text) { return parse_listen(text, {}); });
  const auto to = fields.required("to").parse([](auto text) { return parse_host_port(text, {}); });
  auto allow = fields["allow"].parse_each(parse_prefix);
  auto chain = read_chain(fields["chain"]);
  auto traffic_class = read_class_name(fields["class"]);
  const Paths paths = fields["paths"].parse(parse_paths).value_or(Paths::kBest);

  if (paths != Paths::kBest && chain && !chain->segments.empty()) {
    fields["paths"].refuse(
        fmt::format("the chain names the segment {}, which leaves one path; list only "
                    "its nodes",
                    chain->segments.begin()->second));
  }
  if (entry && listen)
    check_listener(network_, network_.nodes[facts(*entry).index], *listen, fields["listen"]);
  if (!entry || !exit) return;
  const std::vector<const Node*> exits = nodes_named(*exit);
  const auto is_exit = [&](const std::string& node) {
    return std::ranges::count(exits, node, &Node::name) > 0;
  };
  const auto is_joined = [&](const Node* node) { return facts(node->name).island == facts(*entry).island; };
  if (chain && is_exit(chain->nodes.front())) chain = chain->reversed();
  if (is_exit(*entry)) {
    fields["exit"].refuse(fmt::format("{} {} the entry; a forward leads to another node", *exit,
                                      *entry == *exit ? "is also" : "includes"));
  } else if (chain && (chain->nodes.front() != *entry || !is_exit(chain->nodes.back()))) {
    fields["chain"].refuse(fmt::format("must lead from the entry, {}, to the exit, {}", *entry, *exit));
  } else if (segments_known_ && std::ranges::none_of(exits, is_joined)) {
    fields["exit"].refuse(fmt::format("no segments lead from {} to {}", *entry, *exit));
  }
  if (name && listen && to) {
    network_.forwards.push_back({*name, *entry, *listen, *exit, *to, std::move(allow), std::move(chain),
                                 std::move(traffic_class), paths});
  }
}

}  // namespace shortpipe::config
