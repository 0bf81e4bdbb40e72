#pragma once

#include <list>

#include "tools/control/job.hpp"
#include "tools/probe/station.hpp"

namespace shortpipe::tools {

// A node's part in `trace` and `speedtest`: it runs those of its own clients, and serves other nodes'.
// A probe is an ordinary flow to a built-in service, so it takes the real data path and needs no privilege.
class Probes {
 public:
  Probes(Loop& loop, tunnel::Node& node);
  ~Probes();

  // Null for a service that this release does not have.
  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin);
  // Takes "trace NODE" and "speedtest DURATION NODE", and for a bond the same with "trace-bond" and
  // "speedtest-bond". Returns null for any other request.
  std::unique_ptr<Job> start(std::string_view request, Reply& reply);

 private:
  class Caller;

  tunnel::NodeId other_node(std::string_view name) const;
  std::unique_ptr<Job> start_address_trace(std::string_view arguments, Reply& reply);
  std::unique_ptr<Job> start_speedtest(std::string_view arguments, Paths paths, Reply& reply);

  probe::Station station_;
  std::list<Caller> callers_;
};

}  // namespace shortpipe::tools
