#pragma once

#include <random>
#include <unordered_map>
#include <unordered_set>

#include "tunnel/ip/ip_packet.hpp"
#include "tunnel/wire/parcel.hpp"

namespace shortpipe::relay {

// Tells the packets that an end host sends to a leg from those that are to be carried whole. The kernel sorts
// out most by itself, but not ICMP errors, nor any packet that conntrack does not know.
class LegTuples {
 public:
  // Held for as long as the leg lives. The tuple is that of packets to the leg.
  class Claim {
   public:
    Claim(LegTuples& home, const tunnel::Tuple& tuple) : home_(home), key_(home.key_of(tuple)) {
      ++home.open_[key_];
    }
    Claim(const Claim&) = delete;
    ~Claim() { home_.release(key_); }

   private:
    LegTuples& home_;
    uint64_t key_;
  };

  bool contains(const tunnel::Tuple& tuple) const {
    const uint64_t key = key_of(tuple);
    return open_.contains(key) || closed_.contains(key) || closed_earlier_.contains(key);
  }

  // A new connection has the ports of a closed leg.
  void forget_closed(const tunnel::Tuple& tuple) {
    closed_.erase(key_of(tuple));
    closed_earlier_.erase(key_of(tuple));
  }

  // The closed ones. Open legs make their claims again.
  void describe(tunnel::ParcelWriter& parcel) const {
    std::vector<uint8_t> keys;
    for (const auto* set : {&closed_earlier_, &closed_}) {
      for (const uint64_t key : *set) tunnel::Writer{keys}(key);
    }
    parcel.add_with(tunnel::Record::kClosedLegs, [this](tunnel::Writer& out) { out(secret_); }, keys);
  }
  void resume(const tunnel::Record& record) {
    record.read(secret_);
    for (tunnel::Reader in(record.bulk); in.ok() && !in.rest().empty();) {
      uint64_t key = 0;
      in(key);
      note_closed(key);
    }
  }

 private:
  // The kernel finishes a connection after its leg is closed, so at least this many are remembered.
  static constexpr size_t kClosed = 16384;

  uint64_t key_of(const tunnel::Tuple& tuple) const { return tuple.hash(secret_); }

  void release(uint64_t key) {
    if (const auto entry = open_.find(key); --entry->second == 0) open_.erase(entry);
    note_closed(key);
  }

  void note_closed(uint64_t key) {
    if (closed_.size() >= kClosed) {
      closed_earlier_.swap(closed_);
      closed_.clear();
    }
    closed_.insert(key);
  }

  uint64_t secret_ = uint64_t{std::random_device()()} << 32 | std::random_device()();
  std::unordered_map<uint64_t, unsigned> open_;
  std::unordered_set<uint64_t> closed_;
  std::unordered_set<uint64_t> closed_earlier_;
};

}  // namespace shortpipe::relay
