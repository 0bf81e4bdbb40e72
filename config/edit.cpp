#include "config/edit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/load.hpp"
#include "config/new_node.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

const Node& node_named(const Network& network, std::string_view name) {
  if (const Node* node = network.find_node(name)) return *node;
  std::vector<std::string_view> names(network.nodes.size());
  std::ranges::transform(network.nodes, names.begin(), &Node::name);
  throw InputError(fmt::format("the file has no node {}{}", quote(name), suggest(name, names)));
}

// The one after the highest, or else the first of a new block.
IpAddress free_ip(const std::vector<Node>& nodes) {
  std::set<IpAddress> taken;
  std::vector<Prefix> subnets;
  for (const Node& node : nodes) {
    taken.insert(node.ips.begin(), node.ips.end());
    subnets.insert(subnets.end(), node.subnets.begin(), node.subnets.end());
  }
  const auto is_free = [&](const IpAddress& ip) { return !taken.contains(ip) && !contains(subnets, ip); };
  for (IpAddress ip : std::views::reverse(taken)) {
    if (ip.is_v4() && !contains(subnets, ip) && ip.octets[3]++ < 254 && is_free(ip)) return ip;
  }
  std::vector<Node> holders = nodes;
  for (Node& node : holders)
    std::ranges::transform(node.ips, std::back_inserter(node.subnets), Prefix::of_host);
  IpAddress first = free_block(holders).address;
  first.octets[3] = 1;
  return first;
}

Edited edit_and_check(const std::string& text, const std::string& file_name, Network expected,
                      const auto& edit) {
  Edited edited;
  try {
    TextEditor editor(text);
    edit(editor);
    edited.text = editor.text();
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: cannot edit this safely: {}", printable(file_name), error.what()));
  }
  try {
    edited.network = parse_network(edited.text, "", Purpose::kRun);
  } catch (const InputError& error) {
    throw InputError(without_places(error.what()));
  }
  // A node may listen only because a segment gives it an address.
  for (Node& node : expected.nodes) {
    if (const Node* now = edited.network.find_node(node.name)) node.listen = now->listen;
  }
  if (edited.network != expected)
    throw InputError(fmt::format("{}: cannot edit this safely: the result would differ in other ways too",
                                 printable(file_name)));
  return edited;
}

// Dropping any of these could let traffic in, or take a service away, unnoticed.
void refuse_if_needed(const Network& network, const Node& node) {
  const bool is_whole_site =
      !node.site.empty() && std::ranges::count(network.nodes, node.site, &Node::site) == 1;
  const auto is_it = [&](const std::string& name) {
    return name == node.name || (is_whole_site && name == node.site);
  };
  const auto passes = [&](const std::optional<Chain>& chain) {
    return chain && std::ranges::any_of(chain->nodes, is_it);
  };
  std::string users;
  const auto note = [&](const std::string& user) { users += (users.empty() ? "" : ", ") + user; };
  for (const Node& other : network.nodes) {
    if (other.internet_via && is_it(*other.internet_via)) note("the internet_via of " + other.name);
  }
  for (const Rule& rule : network.rules) {
    if (std::ranges::any_of(rule.match.from_nodes, is_it) ||
        std::ranges::any_of(rule.match.to_nodes, is_it) || passes(rule.chain))
      note(fmt::format("the rule on line {}", rule.written_at.line));
  }
  for (const Forward& forward : network.forwards) {
    if (is_it(forward.entry) || is_it(forward.exit) || passes(forward.chain))
      note(fmt::format("the {} {}", forward.noun(), forward.name));
  }
  if (!users.empty())
    throw InputError(fmt::format("{} is still named by {}; change that first", node.name, users));
}

template <class Item>
std::set<size_t> take_out(std::vector<Item>& items, const auto& is_unwanted) {
  std::set<size_t> places;
  for (size_t place = 0; place < items.size(); ++place) {
    if (is_unwanted(items[place])) places.insert(place);
  }
  std::erase_if(items, is_unwanted);
  return places;
}

}  // namespace

Edited add_node(const std::string& text, const std::string& file_name, const Addition& addition) {
  Network network = parse_network(text, file_name, Purpose::kRun);
  Node node = parse_description(addition.description);
  if (network.find_node(node.name) != nullptr)
    throw InputError(fmt::format("the file already has a node {}", quote(node.name)));
  std::vector<std::string> neighbours;
  neighbours.reserve(addition.neighbours.size());
  for (const std::string& name : addition.neighbours) neighbours.push_back(node_named(network, name).name);

  node.public_keys = {addition.key};
  network.nodes.push_back(node);
  if (addition.wants_ip) node.ips = {free_ip(network.nodes)};
  node.http = free_http_port(node, network.nodes);
  network.nodes.back() = node;

  const std::optional<HttpProxy> proxy =
      addition.proxy.empty() ? std::nullopt : std::optional(parse_proxy(addition.proxy));
  const Transport transport = proxy ? Transport::kTcp : Transport::kAuto;
  const Sending sending{.fec = default_fec(transport)};
  for (const std::string& neighbour : neighbours) {
    network.segments.push_back({.between = {neighbour, node.name},
                                .sent_by = {sending, sending},
                                .transport = transport,
                                .proxy = {std::nullopt, proxy}});
  }
  return edit_and_check(text, file_name, network, [&](TextEditor& editor) {
    const std::string name = yaml_name(node.name);
    editor.append("nodes", name, settings_of(node));
    for (const std::string& neighbour : neighbours) {
      TextEditor::Settings settings{{"between", fmt::format("[{}, {}]", yaml_name(neighbour), name)}};
      if (proxy) settings.emplace_back("proxy", fmt::format("{{{}: '{}'}}", name, addition.proxy));
      editor.append("segments", "", settings);
    }
  });
}

Edited remove_node(const std::string& text, const std::string& file_name, std::string_view name) {
  Network network = parse_network(text, file_name, Purpose::kRun);
  const Node node = node_named(network, name);
  refuse_if_needed(network, node);
  std::erase(network.nodes, node);
  const std::set<size_t> segments = take_out(network.segments, [&](const Segment& segment) {
    return std::ranges::count(segment.between, node.name) > 0;
  });
  const std::set<size_t> chains = take_out(
      network.chains, [&](const Chain& chain) { return std::ranges::count(chain.nodes, node.name) > 0; });
  return edit_and_check(text, file_name, network, [&](TextEditor& editor) {
    editor.mark("chains", chains);
    editor.mark("segments", segments);
    editor.mark_key("nodes", node.name);
    editor.erase_marked();
  });
}

}  // namespace shortpipe::config
