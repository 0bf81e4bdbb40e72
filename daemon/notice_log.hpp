#pragma once

#include "tunnel/node/node.hpp"

namespace shortpipe::daemon {

// `file` is the network file's path.
void log_notice(const tunnel::Notice& notice, const tunnel::Node& node, const std::string& file);

}  // namespace shortpipe::daemon
