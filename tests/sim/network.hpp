#pragma once

#include <deque>
#include <list>
#include <random>

#include "tunnel/node.hpp"

// A chain of real nodes in memory, on a clock that moves a millisecond at a time.
namespace shortpipe::sim {

struct Link {
  Rate rate = 100_mbit;
  Duration rtt = 40ms;
  double loss = 0;  // a lost packet holds up its lane for a round trip, as in TCP
};

// A program at one end of a connection. It sends a known pattern and checks the one that it receives.
struct Program {
  uint64_t to_send = 0;
  uint64_t write_size = UINT64_MAX;  // at most one write a millisecond, if it is set
  std::optional<Rate> read_rate;     // unset: as fast as it comes
  bool aborts = false;               // set it to reset the connection; a stream that has ended stays whole

  uint64_t sent = 0;
  uint64_t received = 0;
  bool corrupt = false;
  bool saw_end = false;
  bool was_reset = false;
  bool closed = false;
};

struct Connection {
  Program client;
  Program server;
  int dials = 0;

  bool whole() const {
    return client.saw_end && server.saw_end && client.received == server.to_send &&
           server.received == client.to_send;
  }
  bool over() const { return client.closed && (server.closed || dials == 0); }
};

class Network {
 public:
  explicit Network(std::vector<Link> links, Bytes memory = 512_MiB, uint64_t seed = 1);
  ~Network();

  Link& link(size_t index) { return links_[index]; }
  tunnel::Node& node(size_t index) { return *nodes_[index]; }
  uint64_t memory_used(size_t index) { return node(index).context().memory.used(); }
  std::mt19937_64& random() { return random_; }

  // From the first node to the last.
  Connection& connect(uint64_t upload, uint64_t download, Opening opening = Opening::kConfirmed);
  void run_for(Duration time);
  // Returns how long it took, or `limit`.
  Duration run_until(const std::function<bool()>& done, Duration limit);

  // What the lane holds is lost. It is dialled again a little later.
  void break_lane(size_t link, size_t lane);
  void restart(size_t node);
  void take_down(size_t link, Duration time);

 private:
  class Wire;
  class ProgramLeg;
  class Machine;

  void step();
  void start_node(size_t index);
  void dial_lanes(size_t link);
  tunnel::Segment& segment(size_t from, size_t to);

  std::vector<Link> links_;
  Bytes memory_;
  std::mt19937_64 random_;
  Time now_{1h};
  std::deque<Connection> connections_;
  std::list<ProgramLeg*> legs_;
  std::unique_ptr<Machine> machine_;
  std::vector<std::unique_ptr<tunnel::Node>> nodes_;
  std::vector<std::array<Time, 2>> busy_until_;  // each link's two directions
  std::vector<Time> redial_at_;
  std::map<std::pair<size_t, size_t>, std::array<std::unique_ptr<Wire>, 2>> lanes_;  // by link and lane
};

}  // namespace shortpipe::sim
