#include "tests/sim/wire.hpp"

#include <gtest/gtest.h>

#include "tests/sim/program.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::sim {

using namespace tunnel;

constexpr size_t kPacketSize = 1448;

static uint64_t packets_in(size_t bytes) { return (bytes + kPacketSize - 1) / kPacketSize; }

Wire::Wire(World& world, const Link& link, size_t end, Time& busy_until, End from, End to)
    : world_(world),
      link_(link),
      end_(end),
      busy_until_(busy_until),
      from_(from),
      to_(to),
      decoder_(to.node.memory()) {}

void Wire::attach(size_t lane, Wire& back) {
  back_ = &back;
  is_quic_ = lane == kQuicLane;
  Hello hello =
      decode<Hello>(to_.node.hello(to_.segment, is_quic_ ? 0 : static_cast<uint8_t>(lane)).body).value();
  if (link_.hides_capabilities) hello.capabilities = 0;
  EXPECT_EQ(from_.node.attach(from_.segment, *this, hello), std::nullopt);
}

// What a black hole swallows, the lane sends again once it has closed.
void Wire::deliver() {
  const bool is_blocked = link_.black_hole[end_] || (is_quic_ && link_.blocks_udp);
  for (; !datagrams_.empty() && datagrams_.front().first <= world_.now; datagrams_.pop_front()) {
    if (is_blocked || swallows_) continue;
    ++counters_.delivered_packets;
    back_->counters_.received_bytes += datagrams_.front().second.size();
    EXPECT_TRUE(to_.node.receive_datagram(to_.segment, datagrams_.front().second));
  }
  if (is_blocked) return;
  for (; !in_flight_.empty() && in_flight_.front().first <= world_.now; in_flight_.pop_front()) {
    const Encoded& bytes = in_flight_.front().second;
    counters_.delivered_packets += packets_in(bytes.size());
    counters_.unacknowledged_packets -= packets_in(bytes.size());
    counters_.acknowledged_bytes += bytes.size();
    if (swallows_) continue;
    back_->counters_.received_bytes += bytes.size();
    hand_over(bytes);
  }
  while (!stragglers_.empty() && stragglers_.begin()->first <= world_.now)
    hand_over(stragglers_.extract(stragglers_.begin()).mapped());
}

void Wire::hand_over(ByteView bytes) {
  EXPECT_TRUE(to_.node.receive(to_.segment, decoder_.next(bytes).value()));
}

bool Wire::has_room() const {
  const bool stuck = !in_flight_.empty() && in_flight_.front().first + 2 * link_.rtt + kStep < world_.now;
  return !aborted_ && !stuck && sent_until_ < world_.now + 2 * kStep;
}

bool Wire::chance(double share) const {
  return share > 0 && std::bernoulli_distribution(share)(world_.random);
}

void Wire::occupy_link(size_t bytes) {
  const auto time_at = [&](Rate rate) {
    return scaled(1s, static_cast<double>(8 * bytes) / rate.bits_per_second);
  };
  busy_until_ = std::max(busy_until_, world_.now) + time_at(link_.rate);
  const Duration policed = is_quic_ && link_.udp_rate ? time_at(*link_.udp_rate) : 0s;
  sent_until_ = std::max(busy_until_, std::max(sent_until_, world_.now) + policed);
}

void Wire::send_datagram(ByteView datagram) {
  counters_.sent_bytes += datagram.size();
  ++counters_.sent_packets;
  occupy_link(datagram.size());
  if (chance(link_.loss)) {
    ++counters_.retransmitted_packets;
  } else {
    datagrams_.emplace_back(sent_until_ + link_.rtt / 2, Encoded(datagram.begin(), datagram.end()));
  }
}

void Wire::send(const Frame& frame) {
  EXPECT_FALSE(frame.awaits_seal);
  if (!world_.mischief.meddles) return carry(frame);
  for (const Frame& each : world_.mischief.meddles(from_.node.id(), frame)) carry(each);
}

void Wire::carry(const Frame& frame) {
  Encoded bytes;
  encode_header(frame, bytes);
  bytes.insert(bytes.end(), frame.body.view().begin(), frame.body.view().end());
  EXPECT_LE(frame.body.size(), kMaxFrameBody);
  EXPECT_FALSE(frame.has(kInDatagram));
  if (frame.type == FrameType::kState || frame.type == FrameType::kFlood) {
    if (world_.mischief.takes_floods) return world_.mischief.takes_floods(frame);
    world_.flooded_bytes += bytes.size();
  }
  if (!frame.route.empty() && frame.type != FrameType::kKeying) world_.routed_bytes += bytes.size();
  if (const Mischief& mischief = world_.mischief; !frame.route.empty()) {
    if (mischief.swallows && mischief.swallows(frame)) return;
    const bool delayed = chance(mischief.delays);
    if (delayed || chance(mischief.repeats))
      stragglers_.emplace(world_.now + link_.rtt + 1ms * (world_.random() % 500), bytes);
    if (delayed) return;
  }

  const uint64_t packets = packets_in(bytes.size());
  const uint64_t lost =
      link_.loss > 0 ? std::binomial_distribution<uint64_t>(packets, link_.loss)(world_.random) : 0;
  counters_.sent_bytes += bytes.size() + bytes.size() / packets * lost;
  counters_.sent_packets += packets + lost;
  counters_.retransmitted_packets += lost;
  counters_.unacknowledged_packets += packets;
  occupy_link(bytes.size());
  const Time arrival = sent_until_ + link_.rtt / 2 + (lost > 0 ? link_.rtt : 0s);
  // On QUIC, a frame overtakes those that wait for a repair.
  const auto place = is_quic_
                         ? std::ranges::upper_bound(in_flight_, arrival, {}, &std::pair<Time, Encoded>::first)
                         : in_flight_.end();
  in_flight_.emplace(place, arrival, std::move(bytes));
}

LaneCounters Wire::measure() const {
  LaneCounters counters = counters_;
  counters.rtt = link_.rtt;
  if (is_quic_) counters.unacknowledged_bytes = counters.unacknowledged_packets * kPacketSize;
  return counters;
}

}  // namespace shortpipe::sim
