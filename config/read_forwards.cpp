#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

using Kind = Forward::Kind;

// [::] takes both families, and 0.0.0.0 all of IPv4.
bool covers(const IpAddress& bound, const IpAddress& other) {
  return bound == other || bound == IpAddress{Family::kIpv6} || (bound == IpAddress{} && other.is_v4());
}

Kind parse_kind(std::string_view text) {
  const std::string word = lower_case(text);
  if (word != "tcp" && word != "udp") throw InputError(quote(text) + " is neither tcp nor udp");
  return word == "udp" ? Kind::kUdp : Kind::kTcp;
}

bool parse_proxy_protocol(std::string_view text) {
  const std::string word = lower_case(text);
  if (word == "v2" || word == "2") return true;
  if (as_bool(text) == false) return false;
  throw InputError(quote(text) + " is neither v2 nor off");
}

}  // namespace

bool clash(const Endpoint& a, const Endpoint& b) {
  return a.port == b.port && (covers(a.address, b.address) || covers(b.address, a.address));
}

void Reader::read_forwards(const Field& forwards, const Field& proxies) {
  for (const Node& node : network_.nodes) mark_island(node.name, facts(node.name).index);
  for (const Field& entry : forwards.items()) read_forward(entry);
  for (const Field& entry : proxies.items()) read_proxy(entry);
}

void Reader::mark_island(const std::string& node, size_t island) {
  NodeFacts& reached = facts_to_fill(node);
  if (reached.island) return;
  reached.island = island;
  for (const std::string& neighbour : reached.neighbours) mark_island(neighbour, island);
}

void Reader::read_forward(const Field& map) {
  Forward forward{.name = map.peek("name").parse(parse_name).value_or("")};
  const Fields fields(map, forward.name.empty() ? "a forward" : "forward " + forward.name,
                      {"name", "entry", "listen", "exit", "to", "allow", "chain", "class", "paths",
                       "protocol", "proxy_protocol"});
  for (const Field& item : fields.required("to").one_or_more(kMaxTargets)) {
    if (auto to = item.parse([](auto text) { return parse_host_port(text, {}); }))
      forward.to.push_back(std::move(*to));
  }
  forward.kind = fields["protocol"].parse(parse_kind).value_or(Kind::kTcp);
  forward.sends_proxy_header = fields["proxy_protocol"].parse(parse_proxy_protocol).value_or(false);
  if (forward.sends_proxy_header && forward.kind == Kind::kUdp)
    fields["proxy_protocol"].refuse("is only for TCP");
  read_entry_and_exit(fields, std::move(forward));
}

void Reader::read_proxy(const Field& map) {
  Forward proxy{.name = map.peek("name").parse(parse_name).value_or(""), .kind = Kind::kProxy};
  const Fields fields(map, proxy.name.empty() ? "a proxy" : "proxy " + proxy.name,
                      {"name", "entry", "listen", "exit", "to", "allow", "chain", "class", "paths"});
  for (const Field& item : fields.required("to").one_or_more()) {
    if (item.says("internet")) {
      proxy.reaches_internet = true;
    } else if (const auto prefix = item.parse(parse_prefix)) {
      proxy.reaches.push_back(*prefix);
    }
  }
  const auto listen = fields["listen"].parse([](auto text) { return parse_listen(text, {}); });
  const auto is_everyone = [](const Prefix& prefix) { return prefix.length == 0; };
  if (listen && !is_loopback(listen->address) &&
      (!fields["allow"] || std::ranges::any_of(fields["allow"].parse_each(parse_prefix), is_everyone))) {
    fields[fields["allow"] ? "allow" : "listen"].refuse(
        fmt::format("this would be an open proxy, for anyone who reaches {}; list its clients in 'allow', or "
                    "listen on 127.0.0.1",
                    to_string(*listen)));
  }
  read_entry_and_exit(fields, std::move(proxy));
}

void Reader::check_listener(const Field& field, const Forward& forward) const {
  const Node& entry = network_.nodes[facts(forward.entry).index];
  const bool is_udp = forward.kind == Kind::kUdp;
  check_lane_ports(field, forward.listen, entry);
  if (!is_udp && entry.http && clash(forward.listen, *entry.http)) {
    field.refuse(fmt::format("{} clashes with {}, the 'http' of {}; choose another port",
                             to_string(forward.listen), to_string(*entry.http), entry.name));
  }
  const auto other = std::ranges::find_if(network_.forwards, [&](const Forward& each) {
    return each.entry == entry.name && (each.kind == Kind::kUdp) == is_udp &&
           clash(forward.listen, each.listen);
  });
  if (other != network_.forwards.end()) {
    field.refuse(fmt::format("{} clashes with {} of {} {} on {}; choose another port",
                             to_string(forward.listen), to_string(other->listen), other->noun(),
                             quote(other->name), entry.name));
  }
}

void Reader::read_entry_and_exit(const Fields& fields, Forward forward) {
  fields.required("name");
  if (!forward.name.empty() && !forward_names_.insert(lower_case(forward.name)).second) {
    fields["name"].refuse(fmt::format("another forward{} is already named {}",
                                      forward.kind == Kind::kProxy ? " or proxy" : "", quote(forward.name)));
  }
  const auto entry = read_node_name(fields.required("entry"));
  const auto exit = read_node_or_site(fields.required("exit"));
  const auto listen = fields.required("listen").parse([](auto text) { return parse_listen(text, {}); });
  forward.entry = entry.value_or("");
  forward.exit = exit.value_or("");
  forward.listen = listen.value_or(Endpoint());
  forward.allow = fields["allow"].parse_each(parse_prefix);
  forward.traffic_class = read_class_name(fields["class"]);
  forward.paths = fields["paths"].parse(parse_paths).value_or(Paths::kBest);
  std::optional<Chain>& chain = forward.chain = read_chain(fields["chain"]);

  if (forward.paths != Paths::kBest && chain && !chain->segments.empty()) {
    fields["paths"].refuse(
        fmt::format("the chain names the segment {}, which leaves one path; list only its nodes",
                    chain->segments.begin()->second));
  }
  if (entry && listen) check_listener(fields["listen"], forward);
  if (!entry || !exit) return;
  const std::vector<const Node*> exits = nodes_named(*exit);
  const auto is_exit = [&](const std::string& node) {
    return std::ranges::count(exits, node, &Node::name) > 0;
  };
  const auto is_joined = [&](const Node* node) { return facts(node->name).island == facts(*entry).island; };
  if (chain && is_exit(chain->nodes.front())) chain = chain->reversed();
  if (is_exit(*entry)) {
    fields["exit"].refuse(fmt::format("{} {} the entry; a {} leads to another node", *exit,
                                      *entry == *exit ? "is also" : "includes", forward.noun()));
  } else if (chain && (chain->nodes.front() != *entry || !is_exit(chain->nodes.back()))) {
    fields["chain"].refuse(fmt::format("must lead from the entry, {}, to the exit, {}", *entry, *exit));
  } else if (segments_known_ && std::ranges::none_of(exits, is_joined)) {
    fields["exit"].refuse(fmt::format("no segments lead from {} to {}", *entry, *exit));
  }
  if (!forward.name.empty() && listen) network_.forwards.push_back(std::move(forward));
}

}  // namespace shortpipe::config
