#pragma once

#include <boost/json/value.hpp>

#include "tunnel/wire/carriage.hpp"

namespace shortpipe::relay {

// Adds the fields that `status`, `trace` and the dashboard have for a direction's transport.
inline boost::json::object with(const tunnel::Carriage& carriage, boost::json::object direction) {
  direction["transport"] = to_string(carriage.transport);
  direction["fallback"] = carriage.fallback;
  direction["fec"] = carriage.repairs > 0 ? boost::json::value(to_string(carriage.fec())) : nullptr;
  return direction;
}

}  // namespace shortpipe::relay
