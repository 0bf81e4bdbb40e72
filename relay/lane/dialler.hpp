#pragma once

#include <deque>

#include "relay/connector.hpp"
#include "relay/lane/session.hpp"

namespace shortpipe::relay {

// Keeps as many lanes open to one neighbour as their segment wants.
class Dialler {
 public:
  struct Plan {
    HostPort address;
    std::vector<config::PublicKey> keys;
    bool bypass_tun = false;
  };

  Dialler(TcpLane::Shared& shared, tunnel::Node& node, tunnel::Segment& segment, Plan plan,
          Session::Ended report);

  // Called at each turn of the loop.
  void maintain();

 private:
  struct Slot {
    std::unique_ptr<Connector> connector;
    std::unique_ptr<Session> session;
    Time retry_at;
    Duration back_off{};
  };

  void dial(Slot& slot, uint8_t lane);
  void on_ended(Slot& slot, const Session::Ending& ending);

  TcpLane::Shared& shared_;
  tunnel::Node& node_;
  tunnel::Segment& segment_;
  Plan plan_;
  Session::Ended report_;
  std::deque<Slot> slots_;
};

}  // namespace shortpipe::relay
