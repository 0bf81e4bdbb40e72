#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "base/error.hpp"
#include "cli/command.hpp"
#include "config/files.hpp"
#include "config/starter.hpp"

namespace shortpipe::cli {
namespace {

constexpr const char* kNetworkFile = "network.yaml";

std::string key_file_of(const config::Node& node) { return node.name + ".key"; }

// All the files or none.
std::vector<std::string> write_files(const config::Starter& starter) {
  std::vector<std::string> written;
  try {
    config::write_new_file(kNetworkFile, starter.text, 0644);
    written.emplace_back(kNetworkFile);
    for (size_t i = 0; i < starter.keys.size(); ++i) {
      const std::string path = key_file_of(starter.network.nodes[i]);
      config::write_key_file(path, starter.keys[i]);
      written.push_back(path);
    }
  } catch (const InputError& error) {
    for (const std::string& path : written) std::remove(path.c_str());
    throw InputError(fmt::format("{}; nothing was written", error.what()));
  }
  return written;
}

using Nodes = std::vector<config::Node>;

bool has_subnet_of(const config::Node& node, Family family) {
  return std::ranges::any_of(node.subnets,
                             [&](const Prefix& subnet) { return subnet.address.family == family; });
}

// What the hosts behind `edge` can reach through it.
std::vector<std::string> routes_through(const config::Node& edge, const Nodes& nodes) {
  std::vector<std::string> routes;
  for (const config::Node& node : nodes) {
    if (&node == &edge) continue;
    std::vector<Prefix> prefixes = node.subnets;
    for (const IpAddress& ip : node.ips) prefixes.push_back(Prefix::of_host(ip));
    for (const Prefix& prefix : prefixes) {
      if (has_subnet_of(edge, prefix.address.family)) routes.push_back(to_string(prefix));
    }
  }
  return routes;
}

void print_first_start(const Nodes& nodes) {
  fmt::print("\n1. Copy {} to every node, and each key file to its own node only.\n", kNetworkFile);
  fmt::print("2. Open each node's port to its neighbours, for TCP and UDP:\n");
  for (const config::Node& node : nodes) {
    if (node.address) fmt::print("     {} at {}\n", node.name, to_string(*node.address));
  }
  fmt::print("3. Start each node:\n");
  for (const config::Node& node : nodes) {
    fmt::print("     {}shortpipe run {} --node {} --key-file {}\n", node.has_hosts() ? "sudo " : "",
               kNetworkFile, node.name, key_file_of(node));
  }
  fmt::print("4. On {}, see the segments come up and reach {}:\n     sudo shortpipe status\n     ping {}\n",
             nodes.front().name, nodes.back().name, to_string(nodes.back().ips[0]));
  fmt::print("   Its dashboard is at http://{}/\n", to_string(*nodes.front().http));
}

void print_forwarding(const config::Node& edge) {
  const auto print_setting = [](const char* setting) {
    fmt::print("       echo {} | sudo tee -a /etc/sysctl.d/shortpipe.conf\n", setting);
  };
  fmt::print("     On {}:\n", edge.name);
  if (has_subnet_of(edge, Family::kIpv4)) print_setting("net.ipv4.ip_forward=1");
  if (has_subnet_of(edge, Family::kIpv6)) {
    fmt::print(
        "       # The next line keeps an IPv6 route that the interface UPLINK learns from advertisements.\n");
    print_setting("net/ipv6/conf/UPLINK/accept_ra=2");
    print_setting("net.ipv6.conf.all.forwarding=1");
  }
  fmt::print("       sudo sysctl -p /etc/sysctl.d/shortpipe.conf\n");
}

void print_routing(int step, const Nodes& nodes) {
  fmt::print("{}. Turn on forwarding at each node that has subnets.\n", step);
  for (const config::Node& node : nodes) {
    if (!node.subnets.empty()) print_forwarding(node);
  }
  fmt::print("   Give its hosts, or their router, lasting routes to the other nodes' subnets and own ips:\n");
  for (const config::Node& node : nodes) {
    if (const std::vector<std::string> routes = routes_through(node, nodes); !routes.empty())
      fmt::print("     by way of {}: {}\n", node.name, fmt::join(routes, " "));
  }
}

void print_service(int step, const config::Node& example) {
  fmt::print(
      "{}. To outlast a reboot, stop each node, install the package that scripts/package builds, and\n"
      "   run the node as its service. On {}, and likewise on the others:\n"
      "     sudo cp {} /etc/shortpipe/ && sudo cp {} /etc/shortpipe/node.key\n"
      "     echo SHORTPIPE_NODE={} | sudo tee -a /etc/default/shortpipe\n"
      "     sudo systemctl enable --now shortpipe\n",
      step, example.name, kNetworkFile, key_file_of(example), example.name);
}

void print_next_steps(const Nodes& nodes) {
  print_first_start(nodes);
  int step = 5;
  if (std::ranges::any_of(nodes, [](const config::Node& node) { return !node.subnets.empty(); }))
    print_routing(step++, nodes);
  print_service(step, nodes.front());
}

}  // namespace

void define_init(Command& command) {
  const auto descriptions = std::make_shared<std::vector<std::string>>();
  command.describe("Write network.yaml and a key file for each node of one chain",
                   "shortpipe init frankfurt=fra.example.net,10.1.0.0/24 tokyo=nrt.example.net,10.3.0.0/24");
  command.list(
      "NODE", *descriptions,
      "NAME=HOST[:PORT][,SUBNET...], in the chain's order. An IPv6 HOST goes in brackets; leave HOST "
      "empty for a node behind NAT");
  command.action([descriptions] {
    const config::Starter starter = config::make_starter(*descriptions);
    fmt::print("Wrote {}\n", fmt::join(write_files(starter), ", "));
    print_next_steps(starter.network.nodes);
    return 0;
  });
}

}  // namespace shortpipe::cli
