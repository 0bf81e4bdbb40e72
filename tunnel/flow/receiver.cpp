#include "tunnel/flow/receiver.hpp"

#include "tunnel/flow/window.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

void Receiver::on_data(Frame frame) {
  const uint64_t offset = frame.position;
  Slice& chunk = frame.body;
  // Grants are made from the free memory, but to many flows at once. The sender still has a copy.
  const uint64_t affordable = channel_.context.memory.free() > 0 ? kMaxWindow : kFlowReserve;
  if (offset > buffer_.delivered() + affordable) {
    channel_.context.counters.shed_bytes += chunk.size();
    dropped_until_ = std::max(dropped_until_, offset + chunk.size());
    const Route back = frame.has(kBonded) ? frame.route.reversed() : channel_.route->segments();
    return channel_.send_along(back, FrameType::kLost, offset, kNoFlags, {});
  }
  if (frame.has(kBonded)) {
    if (!arrivals_) arrivals_ = std::make_unique<Arrivals>(channel_);
    arrivals_->note(frame.route.reversed(), {offset, chunk.size()});
  }
  buffer_.insert(offset, std::move(chunk));
}

void Receiver::repeat_losses() {
  if (buffer_.delivered() < dropped_until_) channel_.send(FrameType::kLost, buffer_.delivered());
}

void Receiver::deliver(Leg& leg) {
  const uint64_t before = buffer_.delivered();
  buffer_.deliver(leg);
  recently_delivered_.fade(channel_.context.now,
                           arrivals_ ? arrivals_->horizon() : channel_.route->horizon());
  recently_delivered_.add(buffer_.delivered() - before);
  if (!done_ && size_ == buffer_.delivered()) {
    leg.finish_writing();
    done_ = true;
  }
}

bool Receiver::owes_ack() const {
  // A reader that has stopped gives nothing to acknowledge, but its last grant must be taken back.
  const bool grant_is_stale = buffer_.has_next() && window() * 2 < granted_;
  return buffer_.delivered() > acknowledged_ || done_ != done_acknowledged_ || grant_is_stale;
}

bool Receiver::ack_is_urgent() const {
  const uint64_t unacknowledged = buffer_.delivered() - acknowledged_;
  const uint64_t senders_window = std::min(recently_delivered_.value(), window().count);
  return done_ != done_acknowledged_ || unacknowledged >= std::max(kFlowReserve / 2, senders_window / 16);
}

void Receiver::acknowledge(uint8_t flags) {
  acknowledged_ = buffer_.delivered();
  done_acknowledged_ = done_;
  granted_ = window();
  channel_.send(FrameType::kAck, acknowledged_, flags | (done_ ? kFinished : 0),
                encode(Grant{granted_, limits_}, channel_.context.memory));
}

void Receiver::report_arrivals(bool late) {
  if (!owes_report() || !(late || arrivals_->is_urgent())) return;
  // The sender takes this grant too, so an ACK must follow if it goes stale.
  granted_ = std::max(granted_, window());
  arrivals_->report(buffer_.delivered(), window());
}

Bytes Receiver::window() const {
  const MemoryBudget& memory = channel_.context.memory;
  // A reader that is behind gets only what its own pace calls for.
  const uint64_t earned = recently_delivered_.value();
  const uint64_t wanted = buffer_.has_next() ? 2 * earned : first_grant(memory) + 4 * earned;
  return {kFlowReserve +
          std::min(wanted, (memory_open_to(memory, buffer_.delivered()) + buffer_.held()) / 3)};
}

}  // namespace shortpipe::tunnel
