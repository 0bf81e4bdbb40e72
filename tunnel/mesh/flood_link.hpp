#pragma once

#include <boost/unordered/unordered_flat_map.hpp>

#include "tunnel/mesh/flood_ration.hpp"
#include "tunnel/mesh/state_store.hpp"
#include "tunnel/segment/segment.hpp"
#include "tunnel/wire/batch.hpp"

namespace shortpipe::tunnel {

// Keeps one neighbour's states up to date. It queues no announcement: it notes what the neighbour has, and
// sends the difference whenever the segment has room. So only a node's newest state ever leaves.
class FloodLink {
 public:
  FloodLink(Context& context, const StateStore& store, Segment& segment)
      : context_(context), store_(store), segment_(segment) {}

  const Segment& segment() const { return segment_; }

  // Starts over if frames may have been lost. The summary is then not sent before `summary_at`.
  void follow_breaks(Time summary_at);
  // For a metered segment, at each turn. `informed` has the nodes that this one's news reaches without any
  // such segment. Returns whether more may be due than before.
  bool ration(const std::unordered_set<NodeId>& informed);
  // Returns the bytes of announcements that it encoded.
  size_t transmit();
  std::optional<Time> deadline() const;

  // As in BatchJoiner.
  bool join(const Frame& piece, std::vector<uint8_t>& batch) {
    return segment_.peer_has(kFloodsInBatches) && joiner_.add(piece, batch);
  }
  void on_header(const BatchHeader& header);
  void note_held(NodeId node, uint64_t sequence);
  // Sends it that node's state from this sequence on, whatever it was thought to have.
  void offer(NodeId node, uint64_t held = 0);
  void forget(NodeId node) { held_.erase(node); }
  // Makes the neighbour send whatever this node lacks.
  void compare_summaries();
  bool leads_to_first_release() const { return segment_.up() && !segment_.peer_has(kFloodsInBatches); }
  // Tells the neighbour that this node needs all of that node's state.
  void ask_for(NodeId node) { lacking_.push_back({node}); }

 private:
  bool has_news() const;
  bool is_rationed() const { return ration_.news() != FloodRation::News::kAll; }
  std::optional<StateUpdate> next_update();
  std::optional<Time> batch_at() const;
  size_t start_batch();
  size_t send_whole_state();
  void send(Frame frame);

  Context& context_;
  const StateStore& store_;
  Segment& segment_;
  uint32_t breaks_ = 0;
  Time up_since_;

  // The sequences that the neighbour has, or will have unless the segment breaks.
  boost::unordered_flat_map<NodeId, uint64_t, std::hash<NodeId>> held_;
  StateStore::Serial sent_until_ = 0;
  StateStore::Serial vital_until_ = 0;  // the same for vital news alone
  FloodRation ration_{context_.now};
  bool has_broken_ = false;  // since its last summary
  bool awaits_summary_ = false;
  bool summaries_cross_ = false;  // the segment has just come up, so both ends send theirs unasked
  std::optional<Time> summary_at_;
  bool owes_summary_ = false;  // and is not just repeating its question
  std::vector<BatchHeader::Held> lacking_;

  BatchCutter cutter_;
  BatchJoiner joiner_;
  Pace bytes_;
  Time next_batch_at_;
  Time room_at_;  // when to look again at a queue that was not empty
};

}  // namespace shortpipe::tunnel
