#include "config/starter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/load.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

// Unusual corners of the private, shared and benchmarking ranges, in order of preference.
constexpr std::string_view kIpBlocks[] = {"10.253.83.0/24", "172.29.83.0/24", "192.168.253.0/24",
                                          "100.127.83.0/24", "198.19.83.0/24"};

constexpr std::string_view kHeader =
    R"(# A shortpipe network. Every node gets this same file, and only its own key file.
# After an edit, run `shortpipe check network.yaml`.
version: 1

# Traffic is sealed between its two edges, so the nodes in between cannot read or change it.
end_to_end: required

# address: where its neighbours dial a node. One behind NAT has none, and dials out.
# ip:      a node's own address inside the network.
# subnets: the hosts behind a node.
# http:    its dashboard, /metrics and health probes. They have no password.
# A node with neither ip nor subnets only relays, and needs no privilege.
nodes:
)";

constexpr std::string_view kAboutSegments = R"(
# Each segment measures its link and tunes itself. To choose for it, add lines
# such as `congestion: bbr` or `buffer: 32MiB` under `between`.
segments:
)";

Node parse_description(const std::string& description) {
  const size_t equals = description.find('=');
  if (equals == std::string::npos) throw InputError("expected NAME=HOST[:PORT][,SUBNET...]");
  Node node{.name = parse_name(description.substr(0, equals))};
  std::istringstream parts(description.substr(equals + 1));
  std::string part;
  if (std::getline(parts, part, ',') && !part.empty()) {
    if (Prefix::parse(part) && part.find('/') != std::string::npos) {
      throw InputError(fmt::format("the host comes before the subnets; for a node behind NAT, write {}=,{}",
                                   node.name, part));
    }
    node.address = parse_host_port(part, kDefaultPort);
  }
  while (std::getline(parts, part, ',')) node.subnets.push_back(parse_subnet(trimmed(part)));
  return node;
}

std::vector<Node> parse_descriptions(const std::vector<std::string>& descriptions) {
  if (descriptions.size() < 2 || descriptions.size() > kMaxChainNodes) {
    throw InputError(
        fmt::format("give 2 to {} nodes in the order of the chain, each as NAME=HOST[:PORT][,SUBNET...]",
                    kMaxChainNodes));
  }
  Network network;
  std::vector<std::string> faults;
  for (const std::string& description : descriptions) {
    try {
      Node node = parse_description(description);
      if (network.find_node(node.name) != nullptr) throw InputError("another node already has this name");
      network.nodes.push_back(std::move(node));
    } catch (const InputError& error) {
      faults.push_back(fmt::format("{}: {}", quote(description), error.what()));
    }
  }
  if (!faults.empty()) throw InputError(fmt::format("{}", fmt::join(faults, "\n")));
  return network.nodes;
}

bool uses(const Node& node, const Prefix& block) {
  const auto host = node.address ? IpAddress::parse(node.address->host) : std::nullopt;
  return (host && block.contains(*host)) ||
         std::ranges::any_of(node.subnets, [&](const Prefix& subnet) { return subnet.overlaps(block); });
}

Prefix free_block(const std::vector<Node>& nodes) {
  for (const std::string_view text : kIpBlocks) {
    const Prefix block = *Prefix::parse(text);
    if (std::ranges::none_of(nodes, [&](const Node& node) { return uses(node, block); })) return block;
  }
  throw InputError(
      fmt::format("the subnets leave no room for the nodes' own addresses; keep one of these free: {}",
                  fmt::join(kIpBlocks, ", ")));
}

void assign_ips(std::vector<Node>& nodes) {
  IpAddress ip = free_block(nodes).address;
  for (Node& node : nodes) {
    ++ip.octets[3];
    if (&node == &nodes.front() || &node == &nodes.back() || !node.subnets.empty()) node.ips = {ip};
  }
}

// Nodes whose addresses name one host, or loopback, share a machine and cannot share a port.
std::string machine_of(const Node& node) {
  if (!node.address) return "behind NAT: " + node.name;
  const std::string host = lower_case(node.address->host);
  return host.starts_with("127.") || host == "::1" ? "localhost" : host;
}

void assign_http(std::vector<Node>& nodes) {
  std::set<std::pair<std::string, uint16_t>> taken;
  for (const Node& node : nodes) {
    if (node.address) taken.emplace(machine_of(node), node.address->port);
  }
  for (Node& node : nodes) {
    node.http = {*IpAddress::parse("127.0.0.1"), kDefaultHttpPort};
    while (!taken.emplace(machine_of(node), node.http->port).second) ++node.http->port;
  }
}

// Quotes only what some YAML reader would take for something other than text.
std::string yaml_name(const std::string& name) {
  const bool plain = !is_digits(name.substr(0, 1)) && !as_bool(name) && lower_case(name) != "null";
  return plain ? name : fmt::format("\"{}\"", name);
}

std::string yaml_address(const std::string& text, bool is_v6) {
  return is_v6 ? fmt::format("\"{}\"", text) : text;
}

std::string describe(const Node& node) {
  std::string text =
      fmt::format("  {}:\n    public_key: {}\n", yaml_name(node.name), to_string(node.public_keys[0]));
  if (node.address) {
    const std::string address = to_string(*node.address);
    text += fmt::format("    address: {}\n", yaml_address(address, address.starts_with('[')));
  }
  if (!node.ips.empty()) text += fmt::format("    ip: {}\n", to_string(node.ips[0]));
  std::vector<std::string> subnets;
  subnets.reserve(node.subnets.size());
  for (const Prefix& subnet : node.subnets)
    subnets.push_back(yaml_address(to_string(subnet), !subnet.address.is_v4()));
  if (!subnets.empty()) text += fmt::format("    subnets: [{}]\n", fmt::join(subnets, ", "));
  return text + fmt::format("    http: {}\n", to_string(*node.http));
}

// Line numbers mean nothing in a file that is never written.
std::string without_places(const std::string& errors) {
  std::istringstream lines(errors);
  std::vector<std::string> messages;
  for (std::string line; std::getline(lines, line);) {
    line.erase(0, line.find(": ") + 2);
    if (const size_t at = line.find(" (line "); at != std::string::npos)
      line.erase(at, line.find(')', at) + 1 - at);
    messages.push_back(line);
  }
  return fmt::format("{}", fmt::join(messages, "\n"));
}

}  // namespace

Starter make_starter(const std::vector<std::string>& descriptions) {
  std::vector<Node> nodes = parse_descriptions(descriptions);
  assign_ips(nodes);
  assign_http(nodes);

  Starter starter{.text = std::string(kHeader)};
  for (Node& node : nodes) {
    node.public_keys = {crypto::public_key_of(starter.keys.emplace_back(crypto::generate_key()))};
    starter.text += describe(node);
  }
  starter.text += kAboutSegments;
  for (size_t i = 1; i < nodes.size(); ++i) {
    starter.text +=
        fmt::format("  - between: [{}, {}]\n", yaml_name(nodes[i - 1].name), yaml_name(nodes[i].name));
  }

  try {
    starter.network = parse_network(starter.text, "", Purpose::kRun);
  } catch (const InputError& error) {
    throw InputError(without_places(error.what()));
  }
  return starter;
}

}  // namespace shortpipe::config
