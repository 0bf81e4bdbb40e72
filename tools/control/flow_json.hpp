#pragma once

#include <boost/json/object.hpp>

#include "tunnel/node/node.hpp"

// What `flows --json` and the dashboard both say of a flow.
namespace shortpipe::tools {

// Adds `protocol`, `target`, `sending_limit` and `receiving_limit`.
boost::json::object with_limits(const tunnel::FlowSnapshot& flow, const tunnel::Node& node,
                                boost::json::object fields);

}  // namespace shortpipe::tools
