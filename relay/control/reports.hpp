#pragma once

#include <string>

#include "base/units.hpp"

namespace shortpipe::tunnel {
class Node;
}

// The JSON documents behind `status` and `flows`. Their fields are a public interface: add, never change.
namespace shortpipe::relay {

class Neighbours;

std::string report_status(tunnel::Node& node, const Neighbours& neighbours, Duration uptime);
std::string report_flows(tunnel::Node& node);

}  // namespace shortpipe::relay
