#pragma once

#include "tunnel/fading_sum.hpp"
#include "tunnel/flow/arrivals.hpp"
#include "tunnel/flow/receive_buffer.hpp"
#include "tunnel/limits.hpp"

namespace shortpipe::tunnel {

// The half of a flow that writes what arrives to the leg, and acknowledges what the leg has taken.
class Receiver {
 public:
  // Each ACK tells `limits` as they then are.
  Receiver(const Channel& channel, const Limits& limits) : channel_(channel), limits_(limits) {}

  void on_data(Frame frame);
  void on_fin(uint64_t size) { size_ = size; }
  void deliver(Leg& leg);

  bool owes_ack() const;
  // Whether the sender's window would suffer from waiting for kAckDelay.
  bool ack_is_urgent() const;
  void acknowledge(uint8_t flags = 0);
  bool owes_report() const { return arrivals_ && arrivals_->owes_report(); }
  // For a bonded stream. Unless it is `late`, only if many chunks have come.
  void report_arrivals(bool late);
  Bytes window() const;
  // The report of data dropped here may itself have been lost.
  void repeat_losses();

  // For a hand-over.
  void fields(auto& io) {
    buffer_.fields(io);
    io(size_, acknowledged_, dropped_until_, done_, done_acknowledged_);
  }
  void resume_chunk(uint64_t offset, Slice chunk) { buffer_.insert(offset, std::move(chunk)); }

  bool done() const { return done_; }
  const ReceiveBuffer& buffer() const { return buffer_; }
  const Arrivals* arrivals() const { return arrivals_.get(); }

 private:
  const Channel& channel_;
  const Limits& limits_;
  ReceiveBuffer buffer_;
  std::unique_ptr<Arrivals> arrivals_;
  FadingSum recently_delivered_;
  std::optional<uint64_t> size_;
  uint64_t acknowledged_ = 0;
  Bytes granted_{kMaxWindow};
  uint64_t dropped_until_ = 0;
  bool done_ = false;
  bool done_acknowledged_ = false;
};

}  // namespace shortpipe::tunnel
