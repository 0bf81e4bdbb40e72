#pragma once

#include "relay/neighbours/link_plan.hpp"
#include "relay/quic/port.hpp"
#include "relay/tcp/tcp_lane.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

// One connection's life as a lane: whose key it shows, the exchange of HELLOs, then its frames to the node.
class Session final : public SecureLane::Owner {
 public:
  // What all of a node's sessions share.
  struct Shared {
    TcpLane::Shared tcp;
    quic::Shared quic;
    tunnel::Node& node;
    LinkPlans plans;
    bool has_tun = false;
  };
  // What a dialler opens.
  struct Wanted {
    tunnel::SegmentId segment{};
    uint8_t lane = 0;
    Callback on_secured;  // the peer has proved its key, and HELLO is about to leave
  };
  struct Ending {
    SecureLane::Fault fault;
    std::string why;
    std::optional<tunnel::SegmentId> segment;  // unset for a stranger
    bool was_in_use = false;
    Transport transport = Transport::kTcp;
  };
  using Ended = std::function<void(const Ending&)>;
  using MakeLane = std::function<std::unique_ptr<SecureLane>(SecureLane::Owner&)>;

  Session(Shared& shared, const MakeLane& make_lane, std::optional<Wanted> dialled, Ended ended);
  ~Session() override;

  bool in_use() const { return attached_; }
  void report_end_to(Ended ended) { ended_ = std::move(ended); }
  // Known once the peer has shown its key.
  const std::optional<tunnel::SegmentId>& segment() const { return segment_; }
  // Whether it may go on under new plans.
  bool fits(const LinkPlans& plans) const;

 private:
  bool is_welcome(const PublicKey& key) override;
  void on_secured() override;
  void on_frame(tunnel::Frame frame) override;
  void on_datagram(ByteView datagram) override;
  void on_closed(SecureLane::Fault fault, const std::string& why) override;
  void on_hello(const tunnel::Frame& frame);
  void say_hello(uint8_t lane, const tunnel::Hello* answered = nullptr);
  void detach();

  Shared& shared_;
  std::optional<Wanted> dialled_;
  Ended ended_;
  std::optional<PublicKey> key_;
  std::optional<tunnel::SegmentId> segment_;
  bool attached_ = false;
  std::unique_ptr<SecureLane> lane_;
};

}  // namespace shortpipe::relay
