#pragma once

#include "tunnel/node/node.hpp"

namespace shortpipe::tools {

// The names of its nodes, from the client's side to the server's.
inline std::vector<std::string> chain_of(const tunnel::FlowSnapshot& flow, const tunnel::Node& node) {
  std::vector<std::string> chain;
  chain.reserve(flow.nodes.size());
  for (const tunnel::NodeId id : flow.nodes) chain.push_back(node.name_of(id));
  if (!flow.is_origin) std::ranges::reverse(chain);
  return chain;
}

// From this node on. A segment's name stands between its nodes, as in the file.
inline std::vector<std::string> labelled_chain(const tunnel::Route& route,
                                               const std::vector<tunnel::NodeId>& nodes,
                                               const tunnel::Node& node) {
  std::vector<std::string> chain;
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (index > 0 && !node.label_of(route[index - 1]).empty())
      chain.push_back(node.label_of(route[index - 1]));
    chain.push_back(node.name_of(nodes[index]));
  }
  return chain;
}

}  // namespace shortpipe::tools
