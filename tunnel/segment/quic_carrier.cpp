#include "tunnel/segment/quic_carrier.hpp"

#include "tunnel/tuning/transport_tuner.hpp"

namespace shortpipe::tunnel {

// They keep the lane's place in any NAT, and show that UDP still gets through.
constexpr Duration kKeepAlive = 1s;
constexpr Duration kDormantKeepAlive = 10s;
// Longer than the time between heartbeats, which do as well. Two still fit into a lane's idle limit.
constexpr Duration kRestingKeepAlive = 14s;
// Stamps are for a neighbour that has data of its own to pace.
constexpr Rate kMoreThanHeartbeats{40e3};
// Frames in datagrams may take a share of the link's rate, and save it up for this long.
constexpr Duration kProtectionCredit = 2s;

static Duration keep_alive_for(Activity activity) {
  if (activity == Activity::kResting) return kRestingKeepAlive;
  return activity == Activity::kDormant ? kDormantKeepAlive : kKeepAlive;
}

void QuicCarrier::on_attached(LaneSlot& slot) {
  packer_.emplace(context_, protection_,
                  [lane = slot.lane](ByteView datagram) { lane->send_datagram(datagram); });
  unpacker_.emplace(context_);
  receipts_ = {};
  is_new_ = true;
}

bool QuicCarrier::on_lost(LaneSlot& slot) {
  repeat_overdue(Time::max());
  return !slot.lane->has_delivered_all();
}

bool QuicCarrier::admits_to_datagrams(const Frame& frame) {
  if (!frame.may_be_protected() || !up() || protection_.current().repairs == 0 ||
      frame.wire_size() > kMaxFrameBody)
    return false;
  // Bursts leave room for the small frames, which gain most for their size.
  const bool is_small = frame.wire_size() <= kLightTraffic;
  if (!protected_.allows(context_.now - (is_small ? 0s : kProtectionCredit / 8))) return false;
  const Measurements& measured = tuner_.measured();
  const bool is_full = std::max(measured.saturated_for, measured.shaped_for) > kTick + 2 * measured.rtt;
  const Rate allowed = std::max(measured.capacity, 1_mbit) * (is_full ? 1.0 / 32 : 1.0 / 4);
  protected_.spend(context_.now, Bytes{frame.wire_size()}, allowed, kProtectionCredit);
  return true;
}

// The frame and its receipt may each wait for a repair.
Duration QuicCarrier::receipt_time() const {
  const Duration rtt = std::max(slots().front().counters.rtt, tuner_.measured().rtt);
  return rtt + rtt / 4 + protection_.bulk_block_time() + protection_.block_time() + 20ms;
}

void QuicCarrier::repeat_overdue(Time now) {
  while (std::optional<Frame> frame = unconfirmed_.take_overdue(now)) {
    ++context_.counters.frames_repeated;
    queue_.push_express(std::move(*frame));
  }
}

bool QuicCarrier::receive(ByteView datagram, std::vector<Frame>& frames) {
  if (!up() || !unpacker_->receive(datagram, frames)) return false;
  for (Frame& frame : frames) {
    if (frame.type == FrameType::kReceipt) {
      unconfirmed_.on_receipt(frame);
    } else if (frame.type == FrameType::kProtected) {
      std::optional<Frame> inner = receipts_.unwrap(frame, context_);
      if (!inner || inner->type < FrameType::kOpen) return false;
      frame = std::move(*inner);
    } else if (frame.type != FrameType::kPacket) {
      return false;
    }
  }
  std::erase_if(frames, [](const Frame& frame) { return frame.type == FrameType::kReceipt; });
  return true;
}

std::optional<Time> QuicCarrier::deadline() const {
  if (!up()) return std::nullopt;
  return earlier(packer_->deadline(), earlier(receipts_.deadline(), unconfirmed_.deadline()));
}

void QuicCarrier::send_express(Feed& feed) {
  while (lane().has_urgent_room()) {
    const std::optional<Frame> frame = feed.next(true, false);
    if (!frame) return;
    send(*frame, true);
  }
}

void QuicCarrier::send_bulk(Feed& feed) {
  while (has_room()) {
    const std::optional<Frame> frame = feed.next(false, true);
    if (!frame) return;
    send(*frame, false);
  }
}

void QuicCarrier::send(const Frame& frame, bool urgent) {
  if (!urgent) is_sending_datagrams_ = frame.goes_in_datagram();
  charged_ = charged_ + queue_.wire().size_of(frame.wire_size());
  if (frame.type == FrameType::kPacket) return packer_->add(frame, lane().datagram_size(), urgent);
  if (!frame.has(kInDatagram)) return urgent ? lane().send_urgent(frame) : lane().send(frame);
  Frame inner = frame;
  inner.flags &= ~kInDatagram;
  ++context_.counters.frames_protected;
  packer_->add(unconfirmed_.wrap(std::move(inner), context_.now + receipt_time(), context_.memory),
               lane().datagram_size(), urgent);
}

void QuicCarrier::flush() {
  if (!up()) return;
  if (const std::optional<Frame> receipt = receipts_.take_due(context_))
    packer_->add(*receipt, lane().datagram_size());
  packer_->flush(is_sending_datagrams_ && queue_.has_bulk());
  lane().flush();
}

void QuicCarrier::measure(Sample& sample) {
  Sample own;
  if (up()) {
    LaneSlot& slot = slots().front();
    const LaneCounters before = slot.measure(context_.now);
    const Bytes of_tcp = sample.overhead;
    sample.add(before, slot.counters);
    own.add(before, slot.counters);
    sample.has_rivals = slot.counters.has_rivals;
    if (own.sent_packets * 2 > sample.sent_packets) sample.most_line_loss = slot.counters.most_line_loss;
    // Not all that is lost is sent again, and repairs are no frames. So it is all that no frame paid for.
    const uint64_t sent = slot.counters.wire_bytes - before.wire_bytes;
    const Bytes paid = std::exchange(charged_, {}) + warm_up_.take_charged();
    sample.overhead = of_tcp + Bytes{sent - std::min(sent, paid.count)};
  }
  protection_.observe(sample, own, tuner_.measured());
}

void QuicCarrier::assign(const Duty& duty) {
  protection_.set(duty.is_metered ? Fec() : pinned_.fec);
  if (!up()) return;
  const bool leads_from_the_start =
      pinned_.transport == Transport::kQuic || (duty.leads && tuner_.measured().min_rtt > kLongPath);
  if (leads_from_the_start && std::exchange(is_new_, false) && duty.may_warm_up)
    warm_up_.start(context_.now, tuner_);
  const Choices& choices = tuner_.choices();
  // Twice the figure, as the kernel gives a socket. Here it comes out of the node's own memory.
  const Bytes held = choose_quic_buffer(pinned_).size * 2;
  lane().apply({.congestion = duty.leads ? choices.congestion.name : tuner_.congestion_beside_tcp(),
                .send_buffer = std::min(held, context_.settings.memory * 0.25),
                .pacing_limit = duty.leads ? choices.pacing_limit : pinned_.rate,
                .known_capacity = tuner_.measured().capacity,
                .is_sideline = !duty.leads,
                .sends_stamps = duty.peer_takes_stamps && tuner_.measured().receiving > kMoreThanHeartbeats,
                .keep_alive = keep_alive_for(duty.activity)});
}

}  // namespace shortpipe::tunnel
