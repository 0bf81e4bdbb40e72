#pragma once

#include "relay/lane/tcp_lane.hpp"
#include "tunnel/node.hpp"

namespace shortpipe::relay {

// One connection's life as a lane: whose key it shows, the exchange of HELLOs, then its frames to the node.
class Session final : public TcpLane::Owner {
 public:
  struct Ending {
    TcpLane::Fault fault;
    std::string why;
    tunnel::Segment* segment;  // null for a stranger
    bool was_in_use;
  };
  // The segment that a key's holder may open lanes for, or null.
  using SegmentOfKey = std::function<tunnel::Segment*(const config::PublicKey&)>;
  using Ended = std::function<void(const Ending&)>;

  // The dialler passes the number of the lane that it opens.
  Session(TcpLane::Shared& shared, tunnel::Node& node, os::Fd socket, std::optional<uint8_t> dialled_lane,
          SegmentOfKey segment_of_key, Ended ended);
  ~Session() override;

  bool in_use() const { return in_use_; }

 private:
  bool is_welcome(const config::PublicKey& key) override;
  void on_secured() override;
  void on_frame(tunnel::Frame frame) override;
  void on_closed(TcpLane::Fault fault, const std::string& why) override;
  void on_hello(const tunnel::Frame& frame);
  void say_hello(uint8_t lane);

  tunnel::Node& node_;
  std::optional<uint8_t> dialled_lane_;
  SegmentOfKey segment_of_key_;
  Ended ended_;
  tunnel::Segment* segment_ = nullptr;
  bool in_use_ = false;
  TcpLane lane_;
};

}  // namespace shortpipe::relay
