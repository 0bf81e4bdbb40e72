#include "config/new_node.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

// Unusual corners of the private, shared and benchmarking ranges, in order of preference.
constexpr std::string_view kIpBlocks[] = {"10.253.83.0/24", "172.29.83.0/24", "192.168.253.0/24",
                                          "100.127.83.0/24", "198.19.83.0/24"};

bool uses(const Node& node, const Prefix& block) {
  const auto host = node.address ? IpAddress::parse(node.address->host) : std::nullopt;
  return (host && block.contains(*host)) ||
         std::ranges::any_of(node.subnets, [&](const Prefix& subnet) { return subnet.overlaps(block); });
}

// Nodes whose addresses name one host, or loopback, share a machine and cannot share a port.
std::string machine_of(const Node& node) {
  if (!node.address) return "behind NAT: " + node.name;
  const std::string host = lower_case(node.address->host);
  return host.starts_with("127.") || host == "::1" ? "localhost" : host;
}

std::string yaml_address(const std::string& text, bool is_v6) {
  return is_v6 ? fmt::format("\"{}\"", text) : text;
}

}  // namespace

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

Prefix free_block(const std::vector<Node>& nodes) {
  for (const std::string_view text : kIpBlocks) {
    const Prefix block = *Prefix::parse(text);
    if (std::ranges::none_of(nodes, [&](const Node& node) { return uses(node, block); })) return block;
  }
  throw InputError(
      fmt::format("the subnets leave no room for the nodes' own addresses; keep one of these free: {}",
                  fmt::join(kIpBlocks, ", ")));
}

Endpoint free_http_port(const Node& node, const std::vector<Node>& nodes) {
  std::set<uint16_t> taken;
  for (const Node& other : nodes) {
    if (machine_of(other) != machine_of(node)) continue;
    if (other.address) taken.insert(other.address->port);
    if (other.http) taken.insert(other.http->port);
  }
  Endpoint http{*IpAddress::parse("127.0.0.1"), kDefaultHttpPort};
  while (taken.contains(http.port)) ++http.port;
  return http;
}

// Quotes only what some YAML reader would take for something other than text.
std::string yaml_name(const std::string& name) {
  const bool plain = !is_digits(name.substr(0, 1)) && !as_bool(name) && lower_case(name) != "null";
  return plain ? name : fmt::format("\"{}\"", name);
}

TextEditor::Settings settings_of(const Node& node) {
  TextEditor::Settings settings{{"public_key", to_string(node.public_keys.at(0))}};
  if (node.address) {
    const std::string address = to_string(*node.address);
    settings.emplace_back("address", yaml_address(address, address.starts_with('[')));
  }
  if (!node.ips.empty()) settings.emplace_back("ip", to_string(node.ips[0]));
  std::vector<std::string> subnets;
  subnets.reserve(node.subnets.size());
  for (const Prefix& subnet : node.subnets)
    subnets.push_back(yaml_address(to_string(subnet), !subnet.address.is_v4()));
  if (!subnets.empty()) settings.emplace_back("subnets", fmt::format("[{}]", fmt::join(subnets, ", ")));
  if (node.http) settings.emplace_back("http", to_string(*node.http));
  return settings;
}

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

}  // namespace shortpipe::config
