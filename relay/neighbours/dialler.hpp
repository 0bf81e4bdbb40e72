#pragma once

#include <deque>

#include "relay/neighbours/quic_race.hpp"
#include "runtime/connector.hpp"

namespace shortpipe::relay {

// Keeps those lanes open to one neighbour that their segment wants.
class Dialler {
 public:
  Dialler(Session::Shared& shared, tunnel::SegmentId segment, Session::Ended report)
      : shared_(shared), segment_(segment), report_(std::move(report)) {}

  // Called at each turn of the loop.
  void maintain();
  void close_disallowed(const LinkPlans& plans);

 private:
  struct TcpSlot {
    std::unique_ptr<Connector> connector;
    std::unique_ptr<ProxyTunnel> tunnel;
    std::unique_ptr<Session> session;
    IpAddress address;  // of the session
    Time retry_at;
    Duration back_off{};
    unsigned failures = 0;  // in a row
  };
  struct QuicSlot {
    std::unique_ptr<QuicRace> race;
    std::unique_ptr<Session> session;
    IpAddress address;
  };

  void dial_tcp(TcpSlot& slot, uint8_t lane, uint16_t max_segment_size);
  void dial_quic();
  void refresh_history();
  void on_secured(const IpAddress& address, bool from_memory);
  void on_tcp_ended(TcpSlot& slot, Session::Ending ending);
  void on_quic_ended(Session::Ending ending);
  void report(Session::Ending ending);
  const LinkPlan::Binding& binding() const { return shared_.plans.at(segment_).binding; }

  Session::Shared& shared_;
  tunnel::SegmentId segment_;
  Session::Ended report_;
  std::deque<TcpSlot> tcp_;
  QuicSlot quic_;
  unsigned quic_failures_ = 0;
  AddressHistory history_;
  std::optional<Lookup> lookup_;
  bool dials_from_memory_ = false;
};

}  // namespace shortpipe::relay
