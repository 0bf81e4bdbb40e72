#pragma once

#include "config/network.hpp"
#include "config/text_editor.hpp"

// What `init` and `add` both do to make a node.
namespace shortpipe::config {

// NAME=HOST[:PORT][,SUBNET...]. These two throw InputError.
Node parse_description(const std::string& description);
// A /24 for the nodes' own addresses.
Prefix free_block(const std::vector<Node>& nodes);
Endpoint free_http_port(const Node& node, const std::vector<Node>& nodes);

std::string yaml_name(const std::string& name);
TextEditor::Settings settings_of(const Node& node);

// Line numbers mean nothing in a file that is never written.
std::string without_places(const std::string& errors);

}  // namespace shortpipe::config
