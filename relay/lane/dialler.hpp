#pragma once

#include <deque>

#include "relay/connector.hpp"
#include "relay/lane/session.hpp"

namespace shortpipe::relay {

// Keeps those lanes open to one neighbour that their segment wants.
class Dialler {
 public:
  Dialler(Session::Home& home, tunnel::Segment& segment, Session::Ended report)
      : home_(home), segment_(segment), report_(std::move(report)) {}

  // Called at each turn of the loop.
  void maintain();
  void close_misfits(const LinkPlans& plans);

 private:
  struct Slot {
    std::unique_ptr<Connector> connector;  // for TCP
    std::optional<Lookup> lookup;          // for QUIC
    std::unique_ptr<Session> session;
    Time retry_at;
    Duration back_off{};

    bool is_due(Time now) const { return !connector && !lookup && !session && now >= retry_at; }
    bool in_use() const { return session && session->in_use(); }
  };

  void maintain_tcp();
  void maintain_quic();
  void dial_tcp(Slot& slot, uint8_t lane);
  void dial_quic(const IpAddress& address);
  void start_session(Slot& slot, uint8_t lane, const Session::MakeLane& make_lane);
  void on_unreachable(Slot& slot, const std::string& why);
  Duration judge_quic();
  void on_ended(Slot& slot, Session::Ending ending);
  const LinkPlan::Way& way() const { return home_.plans.at(segment_.id()).way; }

  Session::Home& home_;
  tunnel::Segment& segment_;
  Session::Ended report_;
  std::deque<Slot> slots_;
  Slot quic_;
  size_t quic_failures_ = 0;  // each try takes the next of the name's addresses
  Time quic_dialled_at_;
  Duration distrust_{};
  bool was_up_ = false;
};

}  // namespace shortpipe::relay
