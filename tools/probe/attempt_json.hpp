#pragma once

#include <boost/json/object.hpp>

#include "tools/probe/documents.hpp"

namespace shortpipe::tools::probe {

// Who serves a traced address, how its traffic is treated, and where and why it stops.
boost::json::object describe_attempt(const TraceResult& trace);

}  // namespace shortpipe::tools::probe
