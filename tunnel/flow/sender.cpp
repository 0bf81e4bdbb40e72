#include "tunnel/flow/sender.hpp"

#include <tuple>

#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {

static uint64_t left_of(uint64_t limit, uint64_t used) { return limit - std::min(limit, used); }

void Sender::pump(Leg* leg) {
  if (striper_) return pump_bond(leg);
  if (end_ != Leg::End::kNotYet && !buffer_.has_unsent()) return;
  const size_t queued = channel_.backlog();
  if (queued > channel_.route->queue_limit() / 2) return;
  const uint64_t budget = std::min(room(), channel_.route->queue_limit() - queued);

  if (!buffer_.has_unsent()) {
    const uint64_t most = std::min(budget, affordable());
    // A sliver of a frame is not worth its header; the next acknowledgement makes more room.
    if (most < kLeastFullData || !leg->readable()) return;
    if (read(*leg, most) >= kLeastFullData) leg->expect_rate(channel_.route->state().bottleneck);
  }
  const uint8_t flags = recently_read_.value() <= kLightTraffic ? kLight : kNoFlags;
  const uint64_t start = buffer_.next();
  if (buffer_.in_flight() == 0 && start >= shed_until_) short_until_ = start + channel_.route->short_burst();
  while (buffer_.has_unsent() && buffer_.next() - start < budget) send_chunk(flags);
  window_.on_sent(*channel_.route, buffer_.next() - start, buffer_.in_flight());
}

void Sender::pump_bond(Leg* leg) {
  const auto has_more = [&] { return end_ == Leg::End::kNotYet && leg->readable(); };
  if (!has_more() && striper_->chunks() == 0) return;
  striper_->review();
  const size_t frame_size = striper_->frame_size();
  for (uint64_t wanted = striper_->appetite(); wanted > 0 && has_more();) {
    const uint64_t most = std::min((wanted + frame_size - 1) / frame_size * frame_size, affordable());
    const size_t size = most >= kLeastFullData ? read(*leg, most) : 0;
    if (size == 0) break;
    if (size >= kLeastFullData) leg->expect_rate(striper_->bottleneck());
    wanted = left_of(wanted, size);
  }
  striper_->send(buffer_.acknowledged() + granted_);
}

uint64_t Sender::affordable() const {
  const uint64_t most = std::min(granted(), spared()).count;
  const uint64_t bookkeeping = striper_ ? striper_->chunks() * Slice::kBookkeeping : buffer_.bookkeeping();
  return left_of(most, buffer_.held() + bookkeeping);
}

uint64_t Sender::room() {
  const uint64_t in_flight = buffer_.in_flight();
  return std::min(window_.room(*channel_.route, channel_.context.now, in_flight),
                  left_of(granted_, in_flight));
}

size_t Sender::read(Leg& leg, uint64_t most) {
  MemoryBudget& memory = channel_.context.memory;
  std::array<Slice, kFramesPerRead> chunks;
  std::array<Space, kFramesPerRead> spaces;
  const size_t frame_size = striper_ ? striper_->frame_size() : channel_.frame_size();
  size_t count = 0;
  for (; count < chunks.size() && most > 0; most -= spaces[count++].size()) {
    std::tie(chunks[count], spaces[count]) = Slice::allocate(std::min<uint64_t>(most, frame_size), memory);
  }
  const auto [size, end] = leg.read(std::span(spaces).first(count));
  for (size_t index = 0, left = size; left > 0; left -= std::min(left, spaces[index++].size())) {
    // A part-filled chunk is copied, or a keystroke would hold a whole frame's memory.
    buffer_.append(left >= spaces[index].size() ? std::move(chunks[index])
                                                : Slice(spaces[index].first(left), memory));
  }
  recently_read_.fade(channel_.context.now, kTick);
  recently_read_.add(size);
  end_ = end;
  while (striper_ && buffer_.has_unsent()) {
    const uint64_t offset = buffer_.next();
    striper_->add(offset, buffer_.take_away(), recently_read_.value() <= kLightTraffic);
  }
  if (end == Leg::End::kFinished) {
    channel_.send(FrameType::kFin, buffer_.end());
    channel_.send_copy(FrameType::kFin, buffer_.end());
  }
  return size;
}

void Sender::send_chunk(uint8_t flags) {
  const uint64_t offset = buffer_.next();
  // A frame that is larger than a flow's reserve would only be shed again.
  if (offset < shed_until_) buffer_.cut_next(kLeastFullData, channel_.context.memory);
  channel_.send(FrameType::kData, offset, flags | (offset < short_until_ ? kShort : kNoFlags),
                buffer_.take());
}

void Sender::on_ack(uint64_t offset, bool finished) {
  window_.on_acknowledged(*channel_.route, channel_.context.now, buffer_.acknowledge(offset));
  if (striper_) striper_->on_acknowledged(buffer_.acknowledged());
  if (finished && end_ == Leg::End::kFinished && offset == buffer_.end()) fin_acknowledged_ = true;
}

void Sender::on_arrived(const Frame& frame) {
  const std::optional<Arrived> arrived = decode<Arrived>(frame.body);
  if (!striper_ || !arrived) return;
  // One that came by a slow path has an old grant.
  if (frame.position >= buffer_.acknowledged()) on_grant(arrived->window);
  on_ack(frame.position, false);
  striper_->on_arrived(frame.route.reversed(), arrived->ranges);
}

void Sender::on_lost(uint64_t offset) {
  if (striper_) return striper_->on_lost(offset);
  window_.collapse();
  shed_until_ = buffer_.end();
  channel_.context.counters.resent_bytes += buffer_.rewind(offset);
  channel_.cancel_from(buffer_.next());
}

void Sender::resend_all() {
  if (!striper_) {
    channel_.context.counters.resent_bytes += buffer_.rewind(0);
    channel_.cancel_from(0);
  }
  if (end_ == Leg::End::kFinished && !fin_acknowledged_) channel_.send(FrameType::kFin, buffer_.end());
}

void Sender::cancel_from(uint64_t offset) {
  if (!striper_) return channel_.cancel_from(offset);
  if (offset < buffer_.end()) striper_->cancel();
}

void Sender::for_each_chunk(const std::function<void(uint64_t, const Slice&)>& take) const {
  if (striper_) return striper_->for_each_chunk(take);
  for (const auto& [offset, chunk] : buffer_.chunks()) take(offset, chunk);
}

void Sender::resume_chunk(uint64_t offset, Slice chunk) {
  striper_ ? striper_->add(offset, std::move(chunk), false) : buffer_.resume_chunk(offset, std::move(chunk));
}

uint64_t Sender::salvage(Leg& leg) {
  // Nothing more can arrive on a failed leg, so its receive buffer bounds this.
  while (end_ == Leg::End::kNotYet && read(leg, kMostData) > 0) {
  }
  if (end_ == Leg::End::kNotYet) end_ = Leg::End::kAborted;
  return end_ == Leg::End::kFinished || buffer_.held() <= kMaxLastWords ? buffer_.end() : 0;
}

}  // namespace shortpipe::tunnel
