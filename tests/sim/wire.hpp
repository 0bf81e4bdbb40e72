#pragma once

#include <deque>
#include <map>
#include <random>

#include "tunnel/node/node.hpp"

namespace shortpipe::sim {

struct Link {
  Rate rate = 100_mbit;
  Duration rtt = 40ms;
  double loss = 0;                            // a lost packet holds up its lane for a round trip, as in TCP
  std::optional<std::array<size_t, 2>> ends;  // unset: link N joins nodes N and N + 1
  std::string name;
  bool standby = false;
  std::optional<Rate> shaped_to;
  std::array<bool, 2> black_hole{};  // for what that end sends; the lanes notice nothing
  Transport transport = Transport::kTcp;
  bool blocks_udp = false;
  std::optional<Rate> udp_rate;  // lower than the link's
  std::optional<std::string> congestion;
  bool hides_capabilities = false;  // so its ends treat each other as they do the first release
  bool metered = false;
};

// What can be done to the frames between edges, beyond anything that a lane does.
struct Mischief {
  double repeats = 0;  // shares of the frames
  double delays = 0;   // so that later frames overtake them
  std::function<bool(const tunnel::Frame&)> swallows;
  // What leaves that node in place of the frame, unless it goes in a datagram.
  std::function<std::vector<tunnel::Frame>(tunnel::NodeId, const tunnel::Frame&)> meddles;
  std::function<void(const tunnel::Frame&)> takes_floods;  // in place of the neighbour
};

inline constexpr size_t kQuicLane = 255;

// One direction of a lane.
class Wire final : public tunnel::Lane {
 public:
  // What all the wires share.
  struct World {
    Time now{1h};
    std::mt19937_64 random;
    Mischief mischief;
    uint64_t flooded_bytes = 0;
    uint64_t routed_bytes = 0;
  };
  struct End {
    tunnel::Node& node;
    tunnel::SegmentId segment;
  };

  // `busy_until` is shared by the link's wires from this `end`.
  Wire(World& world, const Link& link, size_t end, Time& busy_until, End from, End to);
  ~Wire() override { from_.node.detach(from_.segment, *this); }

  void attach(size_t lane, Wire& back);
  void deliver();
  void swallow() { swallows_ = true; }
  bool aborted() const { return aborted_; }

  Transport transport() const override { return is_quic_ ? Transport::kQuic : Transport::kTcp; }
  bool has_urgent_room() const override { return !aborted_; }
  bool has_delivered_all() const override { return is_quic_ && in_flight_.empty() && stragglers_.empty(); }
  size_t datagram_size() const override { return 1200; }
  void send_datagram(ByteView datagram) override;

  bool has_room() const override;
  void send(const tunnel::Frame& frame) override;
  tunnel::LaneCounters measure() const override;
  void flush() override {}
  void restart_congestion_control() override {}
  void apply(const tunnel::LaneSettings& /*settings*/) override {}
  void abort(const std::string& /*reason*/) override { aborted_ = true; }

 private:
  using Encoded = std::vector<uint8_t>;

  bool chance(double share) const;
  void carry(const tunnel::Frame& frame);
  void hand_over(ByteView bytes);
  void occupy_link(size_t bytes);

  World& world_;
  const Link& link_;
  size_t end_;
  Time& busy_until_;
  End from_;
  End to_;
  tunnel::FrameDecoder decoder_;
  std::deque<std::pair<Time, Encoded>> in_flight_;
  std::multimap<Time, Encoded> stragglers_;
  std::deque<std::pair<Time, Encoded>> datagrams_;
  Time sent_until_;
  tunnel::LaneCounters counters_;
  Wire* back_ = nullptr;
  bool is_quic_ = false;
  bool aborted_ = false;
  bool swallows_ = false;
};

}  // namespace shortpipe::sim
