#pragma once

#include <list>
#include <map>

#include "config/load.hpp"
#include "relay/lane/dialler.hpp"
#include "relay/listener.hpp"

namespace shortpipe::relay {

struct LaneFaults {
  uint64_t unknown_key = 0;
  uint64_t bad_handshake = 0;
  uint64_t handshake_timeout = 0;
  uint64_t bad_frame = 0;
};

// All of a node's lanes: it dials some neighbours, is dialled by the others, and reports what goes wrong.
class Neighbours {
 public:
  Neighbours(Loop& loop, tunnel::Node& node, const config::NodeSetup& setup);

  // Called at each turn of the loop.
  void maintain();

  const LaneFaults& faults() const { return faults_; }
  // Why the segment is down.
  const std::string& trouble(const tunnel::Segment& segment) const { return reports_.at(&segment).trouble; }

 private:
  struct Report {
    std::string trouble;
    bool logged_up = false;
    std::string logged_congestion;
    unsigned logged_lanes = 0;
  };

  void listen(Loop& loop, Endpoint local, bool bypass_tun);
  void accept(os::Fd socket, const Endpoint& remote);
  void on_ended(const Session::Ending& ending, const std::string& remote);
  static void log_changes(const tunnel::Segment& segment, Report& report);

  tunnel::Node& node_;
  Identity identity_;
  TcpLane::Shared shared_;
  LaneFaults faults_;
  std::map<const tunnel::Segment*, Report> reports_;
  std::map<config::PublicKey, tunnel::Segment*> segments_by_key_;
  Time stranger_logged_at_;
  std::list<Dialler> diallers_;
  std::list<std::optional<Session>> accepted_;  // oldest first
  std::optional<Listener> listener_;
};

}  // namespace shortpipe::relay
