#pragma once

#include <deque>

#include "relay/connector.hpp"
#include "relay/lane/session.hpp"

namespace shortpipe::relay {

// Keeps as many lanes open to one neighbour as their segment wants.
class Dialler {
 public:
  Dialler(Session::Home& home, tunnel::Segment& segment, Session::Ended report)
      : home_(home), segment_(segment), report_(std::move(report)) {}

  // Called at each turn of the loop.
  void maintain();
  void close_misfits(const LinkPlans& plans);

 private:
  struct Slot {
    std::unique_ptr<Connector> connector;
    std::unique_ptr<Session> session;
    Time retry_at;
    Duration back_off{};
  };

  void dial(Slot& slot, uint8_t lane);
  void on_ended(Slot& slot, const Session::Ending& ending);

  Session::Home& home_;
  tunnel::Segment& segment_;
  Session::Ended report_;
  std::deque<Slot> slots_;
};

}  // namespace shortpipe::relay
