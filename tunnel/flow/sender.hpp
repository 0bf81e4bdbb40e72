#pragma once

#include "tunnel/flow/channel.hpp"
#include "tunnel/flow/leg.hpp"
#include "tunnel/flow/send_buffer.hpp"
#include "tunnel/flow/striper.hpp"

namespace shortpipe::tunnel {

// The half of a flow that reads from the leg and sends along the chain. It reads only what may leave soon,
// so a slow chain or reader holds the end host back through its own TCP window.
class Sender {
 public:
  explicit Sender(const Channel& channel) : channel_(channel) {}

  // From the start of the stream, on the paths of the channel's bond.
  void use_bond() { striper_ = std::make_unique<Striper>(channel_); }
  // The leg may be null once the stream has ended.
  void pump(Leg* leg);
  void on_grant(Bytes window) { granted_ = std::clamp(window.count, kFlowReserve, kMaxWindow); }
  void on_ack(uint64_t offset, bool finished);
  void on_lost(uint64_t offset);
  void on_arrived(const Frame& frame);
  // The flow's route has changed or broken. A bond watches its paths itself.
  void resend_all();
  // Removes what still waits at this edge, as it is no longer wanted.
  void cancel_from(uint64_t offset);

  // The leg has failed. Takes what it still holds, and returns how much of the stream is worth delivering.
  uint64_t salvage(Leg& leg);

  // For a hand-over.
  void fields(auto& io) {
    buffer_.fields(io);
    io(granted_, end_, fin_acknowledged_);
  }
  void for_each_chunk(const std::function<void(uint64_t, const Slice&)>& take) const;
  void resume_chunk(uint64_t offset, Slice chunk);

  // The most that it may hold, by the other edge's memory and by this one's.
  Bytes granted() const { return {granted_}; }
  Bytes spared() const {
    return {kFlowReserve + memory_open_to(channel_.context.memory, buffer_.acknowledged())};
  }

  Leg::End end() const { return end_; }
  bool done() const { return fin_acknowledged_; }
  const SendBuffer& buffer() const { return buffer_; }
  const Striper* striper() const { return striper_.get(); }

 private:
  void pump_bond(Leg* leg);
  uint64_t room();
  uint64_t affordable() const;
  size_t read(Leg& leg, uint64_t most);
  void send_chunk(uint8_t flags);

  const Channel& channel_;
  SendBuffer buffer_;
  Window window_;
  std::unique_ptr<Striper> striper_;
  FadingSum recently_read_;
  uint64_t granted_ = kFlowReserve + first_grant(channel_.context.memory);  // a guess, until told
  uint64_t shed_until_ = 0;
  uint64_t short_until_ = 0;
  Leg::End end_ = Leg::End::kNotYet;
  bool fin_acknowledged_ = false;
};

}  // namespace shortpipe::tunnel
