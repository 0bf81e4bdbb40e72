#include "tunnel/ip/rules.hpp"

#include <algorithm>

namespace shortpipe::tunnel {

bool Rules::matches(const Rule& rule, const Opener& opener) const {
  const auto lists = [](const std::vector<uint8_t>& values, uint8_t value) {
    return values.empty() || std::ranges::find(values, value) != values.end();
  };
  const auto has_port = [&](const std::vector<PortRange>& ports, uint16_t port) {
    const auto holds = [&](const PortRange& range) { return range.first <= port && port <= range.last; };
    return ports.empty() || (opener.has_ports && std::ranges::any_of(ports, holds));
  };
  const auto has_address = [&](const std::vector<Prefix>& prefixes, const std::vector<std::string>& nodes,
                               const IpAddress& address) {
    if (nodes.empty()) return prefixes.empty() || contains(prefixes, address);
    const Place& owners = addresses_.owners_of(address);
    return contains(prefixes, address) ||
           std::ranges::any_of(nodes, [&](const std::string& node) { return owners.has(node_id(node)); });
  };
  const Match& match = rule.match;
  const auto& [protocol, source, destination] = opener.tuple;
  return lists(match.protocols, protocol) && lists(match.dscps, opener.dscp) &&
         has_port(match.source_ports, source.port) && has_port(match.ports, destination.port) &&
         has_address(match.from, match.from_nodes, source.address) &&
         has_address(match.to, match.to_nodes, destination.address);
}

const Rule* Rules::rejecting(const Opener& opener) const {
  const auto first =
      std::ranges::find_if(all(), [&](const Rule& rule) { return rule.mode && matches(rule, opener); });
  return first != all().end() && first->mode == Mode::kReject ? &*first : nullptr;
}

bool Rules::admit(const Opener& opener, NodeId entry) {
  const Rule* rule = rejecting(opener);
  if (rule == nullptr) return true;
  ++context_.counters.packets_rejected;
  if (entry != self_) ++context_.counters.rejected_at_exit;
  if (!notices_.allows(context_.now)) {
    ++untold_;
    return false;
  }
  auto [protocol, source, destination] = opener.tuple;
  if (!opener.has_ports) source.port = destination.port = 0;
  context_.notices.emplace_back(
      Rejection{protocol, source, destination, entry, rule->written_at.line, std::exchange(untold_, 0)});
  return false;
}

}  // namespace shortpipe::tunnel
