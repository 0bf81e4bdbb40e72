#pragma once

#include "config/network.hpp"

// Changes to a network file's text that keep its comments and layout. Each reads its result back, and throws
// InputError unless that is valid and differs in just the way that was asked for.
namespace shortpipe::config {

struct Edited {
  std::string text;
  Network network;
};

struct Addition {
  std::string description;  // NAME=HOST[:PORT][,SUBNET...]
  std::vector<std::string> neighbours;
  PublicKey key;
  bool wants_ip = true;
  std::string proxy;  // through which it dials, if any
};

// The new node is the last.
Edited add_node(const std::string& text, const std::string& file_name, const Addition& addition);
// With its segments, and the chains that pass it.
Edited remove_node(const std::string& text, const std::string& file_name, std::string_view name);

}  // namespace shortpipe::config
