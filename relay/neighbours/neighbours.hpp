#pragma once

#include <list>
#include <map>

#include "config/load.hpp"
#include "relay/inheritance.hpp"
#include "relay/neighbours/dialler.hpp"
#include "relay/neighbours/handshake_limiter.hpp"
#include "runtime/listener.hpp"

namespace shortpipe::relay {

namespace quic {
class QuicListener;
}

// All of a node's lanes: it dials some neighbours, is dialled by the others, and reports what goes wrong.
class Neighbours {
 public:
  Neighbours(Loop& loop, tunnel::Node& node, const config::NodeSetup& setup, Inheritance& inheritance);
  ~Neighbours();

  // What can fail of a reload: opening the UDP port for a first QUIC segment. It then stays open.
  void prepare(const config::NodeSetup& setup, const LinkPlans& plans, Inheritance& inheritance);
  // Closes the lanes that the new setup does not allow, then lets `change_node` add and remove segments.
  void reconfigure(const config::NodeSetup& setup, LinkPlans plans, const Callback& change_node);
  // Called at each turn of the loop. Returns when the next is wanted.
  std::optional<Time> maintain();
  void log_change(const tunnel::SegmentSnapshot& segment);

  // Its ports go to the next process. Its lanes do not.
  void describe(ParcelWriter& parcel) const;
  void close_lanes();

 private:
  struct Link {
    std::optional<Dialler> dialler;
    std::optional<IpAddress> came_from;
    tunnel::Condition logged_condition = tunnel::Condition::kDown;
    tunnel::Tuning logged_tuning;
  };
  struct Accepted {
    IpAddress address;
    std::optional<Session> session;
  };

  void add_links();
  void listen(Endpoint local, Inheritance& inheritance);
  void listen_for_quic(const Endpoint& wanted, bool is_needed, Inheritance& inheritance);
  void accept(const Endpoint& remote, const Session::MakeLane& make_lane);
  bool is_familiar(const IpAddress& address) const;
  void make_room();
  void on_ended(const Session::Ending& ending, const std::string& remote);
  void log_stranger(const std::string& remote, const std::string& why);

  crypto::Identity identity_;
  Session::Shared shared_;
  tunnel::Counters& counters_;
  HandshakeLimiter handshake_limiter_;
  Time stranger_logged_at_;
  std::map<tunnel::SegmentId, Link> links_;
  std::map<Endpoint, std::unique_ptr<quic::QuicListener>> quic_listeners_;
  std::list<Accepted> accepted_;  // oldest first
  std::list<Listener> listeners_;
};

}  // namespace shortpipe::relay
