#pragma once

#include <boost/json/object.hpp>

#include "tunnel/snapshot.hpp"

namespace shortpipe::tools::http {

struct BusyFlow : tunnel::FlowSnapshot {
  Rate sending;
  Rate receiving;
  std::vector<std::string> chain;
  boost::json::object limits;  // in words, which only the loop's thread can find
};

}  // namespace shortpipe::tools::http
