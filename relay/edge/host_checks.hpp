#pragma once

#include <string>
#include <vector>

#include "config/network.hpp"

namespace shortpipe::relay {

// Settings of this host that would stop an edge's traffic, each with its mend. Changes nothing.
std::vector<std::string> find_host_problems(const config::Node& self);

}  // namespace shortpipe::relay
