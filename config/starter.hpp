#pragma once

#include <string>
#include <vector>

#include "config/network.hpp"

namespace shortpipe::config {

// A first network: one chain, with new keys.
struct Starter {
  Network network;
  std::string text;              // the network file, commented for a newcomer
  std::vector<PrivateKey> keys;  // in the order of the nodes
};

// Takes NAME=HOST[:PORT][,SUBNET...] for each node, in the chain's order. Throws InputError.
Starter make_starter(const std::vector<std::string>& descriptions);

}  // namespace shortpipe::config
