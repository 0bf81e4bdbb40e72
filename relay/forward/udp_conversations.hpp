#pragma once

#include <list>
#include <map>

#include "runtime/loop.hpp"
#include "tunnel/flow/host.hpp"
#include "tunnel/limits.hpp"
#include "tunnel/rate_meter.hpp"

namespace shortpipe::relay {

// What one edge keeps for each client of its UDP forwards, until that falls silent. `Side` is the rest of it.
template <class Side>
class UdpConversations {
 public:
  static constexpr size_t kMost = 16384;
  // Less than the node keeps its route for.
  static constexpr Duration kIdleLimit = 2min;

  struct Conversation : Side {
    tunnel::DatagramKey key;
    uint64_t serial = 0;
    Time began = clock_now();
    Time used_at = began;
    Bytes sent;  // into the network
    Bytes received;
    tunnel::RateMeter rates{began};
  };

  UdpConversations(Loop& loop, tunnel::Counters& counters) : counters_(counters), timer_(loop) {}

  Conversation* find(const tunnel::DatagramKey& key) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return nullptr;
    by_use_.splice(by_use_.end(), by_use_, found->second);
    by_use_.back().used_at = clock_now();
    return &by_use_.back();
  }

  Conversation& add(const tunnel::DatagramKey& key) {
    if (by_use_.size() == kMost) evict();
    if (by_use_.empty()) timer_.start(1s, [this] { expire(); });
    const auto added = by_key_[key] = by_use_.emplace(by_use_.end());
    added->key = key;
    by_serial_[added->serial = ++last_serial_] = &*added;
    return *added;
  }

  // The one that has been silent for longest.
  void evict() {
    ++counters_.udp_conversations_evicted;
    erase(by_use_.front().key);
  }
  void erase(tunnel::DatagramKey key) {
    const auto place = by_key_.extract(key).mapped();
    by_serial_.erase(place->serial);
    by_use_.erase(place);
  }
  void erase_if(const auto& is_unwanted) {
    for (auto next = by_use_.begin(); next != by_use_.end();) {
      const Conversation& each = *next++;
      if (is_unwanted(each)) erase(each.key);
    }
  }

  const std::list<Conversation>& all() const { return by_use_; }

  // As Host::list_datagrams. `complete` fills in what is particular to the side, and passes it on.
  uint64_t list(uint64_t cursor, const auto& complete) {
    const Time now = clock_now();
    auto next = by_serial_.lower_bound(cursor);
    for (size_t count = 0; next != by_serial_.end() && count < tunnel::kFlowsPerTurn; ++next, ++count) {
      Conversation& each = *next->second;
      each.rates.update(now, each.sent, each.received);
      complete(each, tunnel::FlowSnapshot{.source = each.key.client,
                                          .state = tunnel::FlowState::kOpen,
                                          .age = now - each.began,
                                          .sent = each.sent,
                                          .received = each.received,
                                          .is_udp = true,
                                          .sending_rate = each.rates.sending(),
                                          .receiving_rate = each.rates.receiving()});
    }
    return next != by_serial_.end() ? next->first : 0;
  }

 private:
  void expire() {
    const Time limit = clock_now() - kIdleLimit;
    const auto has_expired = [&] { return !by_use_.empty() && by_use_.front().used_at < limit; };
    for (size_t left = tunnel::kFlowsPerTurn; left > 0 && has_expired(); --left) erase(by_use_.front().key);
    if (!by_use_.empty()) timer_.start(has_expired() ? 1ms : 1s, [this] { expire(); });
  }

  tunnel::Counters& counters_;
  std::list<Conversation> by_use_;  // the least recently used first
  std::map<tunnel::DatagramKey, typename std::list<Conversation>::iterator> by_key_;
  std::map<uint64_t, Conversation*> by_serial_;
  uint64_t last_serial_ = 0;
  Timer timer_;
};

using ListDatagrams = std::function<void(const tunnel::DatagramKey&, tunnel::FlowSnapshot)>;

}  // namespace shortpipe::relay
