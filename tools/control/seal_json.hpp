#pragma once

#include <boost/json/object.hpp>

#include "tunnel/notices.hpp"

namespace shortpipe::tools {

// `sealed` says that no node but the two edges can read the traffic.
inline boost::json::object with(std::optional<tunnel::Seal> seal, boost::json::object fields) {
  fields["sealed"] = seal ? boost::json::value(is_private(*seal)) : nullptr;
  fields["sealing"] = seal ? boost::json::value(name_of(*seal)) : nullptr;
  fields["sealing_reason"] = seal ? boost::json::value(explain(*seal)) : nullptr;
  return fields;
}

}  // namespace shortpipe::tools
