#pragma once

#include "tunnel/flow/bond_path.hpp"

namespace shortpipe::tunnel {

// Spreads one direction of a flow over the paths of its bond, so that the chunks arrive in order.
//
//   stream:  arrived | under way |               unsent               |
//                                 ^ the path that is   ^ a later path takes what the others
//                                   quickest now         cannot reach before it arrives
//
// So a short stream, or the end of a long one, has nothing for a slow path. Each chunk that has not arrived
// is either unsent, or in the flight of the one path that answers for it.
class Striper {
 public:
  explicit Striper(const Channel& channel) : channel_(channel) {}

  // A turn: `review`, then `add` what `appetite` asks for, then `send`.
  void review();
  uint64_t appetite() const;
  size_t frame_size() const;
  Rate bottleneck() const;
  void add(uint64_t offset, Slice chunk, bool is_light);
  // Only what begins before `limit`.
  void send(uint64_t limit);

  void on_arrived(const Route& route, const std::vector<Range>& ranges);
  void on_acknowledged(uint64_t offset) { forget({0, offset}); }
  void on_lost(uint64_t offset);
  void cancel();

  bool has_path(const Route& route) const {
    return std::ranges::any_of(paths_,
                               [&](const BondPath& path) { return path.route().segments() == route; });
  }
  void for_each_chunk(const auto& take) const {
    for (const auto& [offset, chunk] : missing_) take(offset, chunk.bytes);
  }
  size_t chunks() const { return missing_.size(); }
  // No event tells of a stall.
  bool needs_polling() const { return !missing_.empty() && !paths_.empty(); }
  const std::map<Route, Bytes>& sent_by_path() const { return sent_by_path_; }

 private:
  struct Chunk {
    Slice bytes;
    bool is_light = false;
    BondPath* carrier = nullptr;
    uint64_t* resends = nullptr;  // the counter for why it is unsent again
  };
  using Chunks = std::map<uint64_t, Chunk>;  // by offset

  void match_paths();
  bool is_usable(const BondPath& path) const;
  BondPath* soonest(const auto& time_of);
  BondPath* quickest();
  BondPath* path_for(uint64_t offset);
  // How much the other paths can deliver before a chunk on this one is sure to arrive.
  uint64_t lead_of(const BondPath& path) const;
  bool send_ahead(BondPath& path, uint64_t limit);
  void send_chunk(uint64_t offset, BondPath& path);
  void transmit(uint64_t offset, const Chunk& chunk, BondPath& path);
  void charge_other_segments(SegmentId used, size_t size);
  void cut(Chunks::iterator chunk, size_t most);
  void rescue(BondPath& rescuer, bool is_idle);
  void note_backlog();

  void take_back(Chunks::iterator chunk, uint64_t* resends);
  void take_back_all(const BondPath& path, uint64_t* resends);
  void remove_unsent(uint64_t offset);
  void forget(const Range& arrived);

  const Channel& channel_;
  std::list<BondPath> paths_;
  Chunks missing_;
  std::map<uint64_t, size_t> unsent_;  // sizes, by offset
  uint64_t unsent_bytes_ = 0;
  uint64_t burst_start_ = 0;
  uint64_t shed_until_ = 0;
  Time rescued_at_;
  Time full_since_;  // the paths that are not metered
  Time full_at_;
  bool may_use_metered_ = false;
  std::map<Route, Bytes> sent_by_path_;
};

}  // namespace shortpipe::tunnel
