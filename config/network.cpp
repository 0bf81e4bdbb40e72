#include "config/network.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace shortpipe::config {

const Node* Network::find_node(std::string_view name) const {
  const std::string wanted = lower_case(name);
  const auto found = std::ranges::find_if(nodes, [&](const Node& node) {
    return node.name.size() == wanted.size() && lower_case(node.name) == wanted;
  });
  return found == nodes.end() ? nullptr : &*found;
}

std::optional<HostPort> Network::address_of(const Segment& segment, size_t end) const {
  return segment.address[end] ? segment.address[end] : find_node(segment.between[end])->address;
}

// Only the dialler can use a proxy, or choose an uplink by its own interface or by the other end's address.
size_t Network::dialler_of(const Segment& segment) const {
  const auto claim = [&](size_t end) {
    return std::tuple(address_of(segment, 1 - end).has_value(), segment.proxy[end].has_value(),
                      segment.address[1 - end].has_value(), segment.interface[end].has_value(),
                      lower_case(segment.between[end]) < lower_case(segment.between[1 - end]));
  };
  return claim(0) > claim(1) ? 0 : 1;
}

}  // namespace shortpipe::config
