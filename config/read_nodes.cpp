#include <fmt/core.h>

#include <algorithm>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {

void Reader::read_nodes(const Field& nodes) {
  if (!nodes) return;
  const std::vector<Field::Entry> entries = nodes.entries();
  if (entries.empty()) nodes.refuse("give at least one node, as `NAME: {public_key: KEY, address: HOST}`");
  if (entries.size() > kMaxNodes) {
    nodes.refuse(fmt::format("{} nodes, but the limit is {}", entries.size(), kMaxNodes));
    return;
  }
  std::vector<Field> maps;  // of each node that was kept; its name may differ from the key as written
  for (const Field::Entry& entry : entries) {
    read_node(entry);
    maps.resize(network_.nodes.size(), entry.value);
  }
  for (size_t index = 0; index < maps.size(); ++index) settle_site(maps[index], network_.nodes[index]);
  // An ip is checked against every subnet, even one further down.
  for (size_t index = 0; index < maps.size(); ++index)
    read_ips(maps[index].peek("ip"), network_.nodes[index]);
  for (size_t index = 0; index < maps.size(); ++index) read_edge_settings(maps[index], network_.nodes[index]);
}

void Reader::read_node(const Field::Entry& entry) {
  Node node{.name =
                entry.key.parse(parse_name).value_or(std::string(entry.name.substr(0, kMaxNameLength + 1)))};
  const auto [known, fresh] =
      facts_.emplace(lower_case(node.name), NodeFacts{network_.nodes.size(), entry.key.place()});
  NodeFacts& facts = known->second;
  node.written_at = {entry.key.place().line, entry.key.place().column};
  if (!fresh) {
    entry.key.refuse(fmt::format("repeated node {}, first on line {}; letter case does not tell names apart",
                                 quote(node.name), facts.place.line));
    return;
  }
  const Fields fields(
      entry.value, "node " + node.name,
      {"public_key", "address", "listen", "ip", "subnets", "masquerade", "internet", "internet_via",
       "when_down", "memory", "http", "site", "virtual_ip", "export_routes", "when_unreachable"});

  if (const Field keys = purpose_ == Purpose::kLab ? fields["public_key"] : fields.required("public_key")) {
    facts.key_place = keys.place();
    read_public_keys(keys, node);
  }

  facts.has_address = static_cast<bool>(fields["address"]);
  node.address = fields["address"].parse([](auto text) { return parse_host_port(text, kDefaultPort); });
  const uint16_t port = node.address ? node.address->port : kDefaultPort;
  read_listeners(fields["listen"], port, node);
  if (node.address && !fields["listen"]) node.listen = {{IpAddress{Family::kIpv6}, port}};

  read_site(fields, node);
  read_subnets(fields["subnets"], node);
  node.export_routes = fields["export_routes"].parse(parse_table);
  node.when_unreachable =
      fields["when_unreachable"].parse(parse_when_unreachable).value_or(node.when_unreachable);
  node.masquerade = fields["masquerade"].parse(parse_bool).value_or(node.masquerade);
  node.memory = fields["memory"].parse(within(parse_size, kMinMemory, kMaxMemory)).value_or(node.memory);
  node.internet = fields["internet"].parse(parse_bool).value_or(node.internet);
  node.when_down = fields["when_down"].parse(parse_when_down).value_or(node.when_down);
  read_http(fields["http"], node);
  network_.nodes.push_back(std::move(node));
}

void Reader::read_site(const Fields& fields, Node& node) {
  const Field given_ip = fields["virtual_ip"];
  const std::optional<IpAddress> ip = given_ip.parse(parse_ip);
  const std::optional<std::string> name = fields["site"].parse(parse_name);
  if (ip && !fields["site"])
    given_ip.refuse(fmt::format("is a site's address, so give {} a 'site'", node.name));
  if (!name) return;
  Site& site = sites_.try_emplace(lower_case(*name), Site{*name}).first->second;
  node.site = site.name;
  site.nodes.push_back(network_.nodes.size());
  if (!ip) return;
  if (!site.virtual_ip) site.virtual_ip = {*ip, {node.name, given_ip.place().line}};
  const auto& [first, claim] = *site.virtual_ip;
  if (first != *ip)
    given_ip.refuse(fmt::format("site {} has one, and {} gives it as {} (line {})", site.name, claim.node,
                                to_string(first), claim.line));
}

void Reader::settle_site(const Field& map, Node& node) {
  if (node.site.empty()) return;
  if (facts_.contains(lower_case(node.site)))
    map.peek("site").refuse(
        fmt::format("{} is also a node's name, so a rule could mean either; rename one", quote(node.site)));
  if (const auto& given = sites_.at(lower_case(node.site)).virtual_ip) node.virtual_ip = given->first;
}

void Reader::read_http(const Field& http, Node& node) {
  if (http.says("false")) return;
  node.http = http.parse([](auto text) { return parse_listen(text, kDefaultHttpPort); });
  if (node.http) check_lane_ports(http, *node.http, node);
}

void Reader::read_listeners(const Field& listen, uint16_t port, Node& node) {
  for (const Field& item : listen.one_or_more(kMaxListeners)) {
    const auto local = item.parse([&](auto text) { return parse_listen(text, port); });
    if (local && check_lane_ports(item, *local, node)) node.listen.push_back(*local);
  }
}

bool Reader::check_lane_ports(const Field& field, const Endpoint& wanted, const Node& node) {
  const auto taken =
      std::ranges::find_if(node.listen, [&](const Endpoint& own) { return clash(wanted, own); });
  if (taken == node.listen.end()) return true;
  field.refuse(fmt::format("{} clashes with {}, where {} listens for other nodes; choose another port",
                           to_string(wanted), to_string(*taken), node.name));
  return false;
}

void Reader::read_edge_settings(const Field& map, Node& node) {
  const Field via = map.peek("internet_via");
  node.internet_via = read_node_or_site(via);
  if (node.internet_via && node.internet) {
    via.refuse(fmt::format("{} has `internet: true`, so its traffic leaves right there", node.name));
  } else if (node.internet_via && std::ranges::none_of(nodes_named(*node.internet_via), &Node::internet)) {
    via.refuse(fmt::format("{} is not an exit; give it `internet: true`", *node.internet_via));
  }
  if (node.when_unreachable == WhenUnreachable::kDirect && node.when_down == WhenDown::kBlock) {
    map.peek("when_unreachable")
        .refuse(
            "`direct` sends traffic by the host's other routes, which `when_down: block` forbids; remove "
            "one");
  }
  if (!map.peek("ip").items().empty() || !map.peek("subnets").items().empty()) return;
  const auto needs_hosts = [&](const char* key, bool set) {
    if (set)
      map.peek(key).refuse(fmt::format("needs a TUN device, so give {} an 'ip' or 'subnets'", node.name));
  };
  needs_hosts("internet", node.internet);
  needs_hosts("internet_via", node.internet_via.has_value());
  needs_hosts("export_routes", node.export_routes.has_value());
  needs_hosts("when_unreachable", node.when_unreachable == WhenUnreachable::kDirect);
  needs_hosts("when_down", node.when_down == WhenDown::kBlock);
}

void Reader::read_public_keys(const Field& keys, Node& node) {
  const std::vector<Field> items = keys.one_or_more();
  if (items.size() > 2) keys.refuse("give one key, or [OLD, NEW] while rotating");
  for (const Field& item : items) {
    const auto key = item.parse(parse_public_key);
    if (!key) continue;
    const auto [owner, fresh] = keys_.emplace(*key, Claim{node.name, item.place().line});
    if (owner->second.node != node.name) {
      item.refuse(
          fmt::format("{} has the same key as {} (line {}); make one for each with `shortpipe keygen`",
                      node.name, owner->second.node, owner->second.line));
    }
    if (fresh) node.public_keys.push_back(*key);
  }
}

void Reader::read_subnets(const Field& subnets, Node& node) {
  for (const Field& item : subnets.items()) {
    const auto subnet = item.parse(parse_subnet);
    if (!subnet) continue;
    const auto [first, end] = subnets_.equal_range(*subnet);
    if (first != end && std::prev(end)->second.node == node.name) {
      item.refuse(fmt::format("{} is already a subnet of {} (line {})", to_string(*subnet), node.name,
                              std::prev(end)->second.line));
      continue;
    }
    if (first != end &&
        (node.site.empty() || network_.nodes[facts(first->second.node).index].site != node.site)) {
      item.refuse(fmt::format(
          "{} of {} is also a subnet of {} (line {}); only nodes with the same 'site' can share one",
          to_string(*subnet), node.name, first->second.node, first->second.line));
      continue;
    }
    subnets_.emplace(*subnet, Claim{node.name, item.place().line});
    node.subnets.push_back(*subnet);
  }
}

void Reader::read_ips(const Field& ips, Node& node) {
  for (const Field& item : ips.items()) {
    const auto ip = item.parse(parse_ip);
    if (!ip) continue;
    const auto subnet = subnets_.find(Prefix::of_host(*ip));
    const auto [owner, fresh] = ips_.emplace(*ip, Claim{node.name, item.place().line});
    if (!fresh) {
      item.refuse(fmt::format("{} is already the ip of {} (line {})", to_string(*ip), owner->second.node,
                              owner->second.line));
    } else if (subnet != subnets_.end() && subnet->second.node != node.name) {
      item.refuse(fmt::format("{} is a subnet of {} (line {})", to_string(*ip), subnet->second.node,
                              subnet->second.line));
    } else if (ip == node.virtual_ip) {
      item.refuse(
          "is the site's 'virtual_ip', which moves between its nodes; give each node an address of its own");
    } else if (node.ips.size() == 2 || (node.ips.size() == 1 && node.ips[0].family == ip->family)) {
      item.refuse("a node has at most one IPv4 and one IPv6 address; list others under 'subnets'");
    } else {
      node.ips.push_back(*ip);
    }
  }
}

}  // namespace shortpipe::config
