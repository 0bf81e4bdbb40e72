#include "config/starter.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/load.hpp"
#include "config/new_node.hpp"

namespace shortpipe::config {
namespace {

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

void assign_ips(std::vector<Node>& nodes) {
  IpAddress ip = free_block(nodes).address;
  for (Node& node : nodes) {
    ++ip.octets[3];
    if (&node == &nodes.front() || &node == &nodes.back() || !node.subnets.empty()) node.ips = {ip};
  }
}

std::string describe(const Node& node) {
  std::string text = fmt::format("  {}:\n", yaml_name(node.name));
  for (const auto& [key, value] : settings_of(node)) text += fmt::format("    {}: {}\n", key, value);
  return text;
}

}  // namespace

Starter make_starter(const std::vector<std::string>& descriptions) {
  std::vector<Node> nodes = parse_descriptions(descriptions);
  assign_ips(nodes);
  for (Node& node : nodes) node.http = free_http_port(node, nodes);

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
