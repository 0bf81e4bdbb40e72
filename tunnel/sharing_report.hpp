#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

// How one direction of a segment is being shared. Rates and `sent` count bytes on the wire.
namespace shortpipe::tunnel {

struct ClassReport {
  std::string name;
  unsigned priority = 0;
  Rate min;
  std::optional<Rate> max;
  Rate sending;
  Bytes sent;
  Bytes backlog;
  Duration delay{};  // the mean wait in the queue, lately
  uint64_t dropped_packets = 0;
  uint64_t marked_packets = 0;
};

struct HostReport {
  std::string address;
  Rate sending;
};

// The other direction, as it arrives.
struct InflowReport {
  std::map<std::string, Rate> classes;
  std::vector<HostReport> busiest_hosts;
};

struct SharingReport {
  std::optional<Rate> rate;
  std::vector<ClassReport> classes;
  std::vector<HostReport> busiest_hosts;
};

}  // namespace shortpipe::tunnel
