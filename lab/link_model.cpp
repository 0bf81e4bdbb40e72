#include "lab/link_model.hpp"

#include <algorithm>

namespace shortpipe::lab {
namespace {

// A link with no delay must still absorb a sender's bursts.
constexpr Duration kLeastDefaultQueue = 1ms;
constexpr double kPayloadShare = 1448.0 / 1500;

}  // namespace

LinkModel::LinkModel(const config::LabLink& link, uint64_t seed)
    : delay_(Instant::duration(link.rtt) / 2),
      queue_(queue_of(link)),
      nanoseconds_per_byte_(link.rate ? 8e9 / link.rate->bits_per_second : 0),
      loss_after_delivery_(link.loss),
      loss_after_loss_(link.loss),
      random_(seed) {
  if (!link.burst || link.loss >= 1) return;
  // Gilbert's two states. Where bursts this short cannot add up to the loss, they are lengthened.
  const double lost_per_delivered = link.loss / (1 - link.loss);
  const double burst = std::max(*link.burst, lost_per_delivered);
  loss_after_delivery_ = lost_per_delivered / burst;
  loss_after_loss_ = 1 - 1 / burst;
}

std::optional<Instant> LinkModel::send(Instant now, Bytes size) {
  if (busy_until_ - now > queue_) return std::nullopt;
  unspent_nanoseconds_ += static_cast<double>(size.count) * nanoseconds_per_byte_;
  const auto whole = static_cast<Instant::rep>(unspent_nanoseconds_);
  unspent_nanoseconds_ -= static_cast<double>(whole);
  busy_until_ = std::max(busy_until_, now) + std::chrono::nanoseconds(whole);
  if (loses_next()) return std::nullopt;
  return busy_until_ + delay_;
}

bool LinkModel::loses_next() {
  const double chance = lost_last_ ? loss_after_loss_ : loss_after_delivery_;
  lost_last_ = chance > 0 && static_cast<double>(random_() >> 11) * 0x1p-53 < chance;
  return lost_last_;
}

Duration queue_of(const config::LabLink& link) {
  return link.queue.value_or(std::max(link.rtt, kLeastDefaultQueue));
}

std::optional<Rate> goodput_limit(const config::LabLink& link) {
  if (!link.rate) return std::nullopt;
  return *link.rate * (kPayloadShare * (1 - link.loss));
}

}  // namespace shortpipe::lab
