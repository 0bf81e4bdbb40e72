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

}  // namespace shortpipe::config
