#pragma once

#include <bitset>
#include <unordered_map>

#include "base/slice.hpp"
#include "tunnel/limits.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// Numbers the packets that this edge sends twice, and knows the second copy of those that it receives.
// The number follows the packet, where transit nodes of any release leave it alone.
class Copies {
 public:
  static constexpr size_t kNumberSize = 8;

  // The packet must be one piece, or a node on the way would cut it.
  Slice with_number(ByteView packet, NodeId exit, MemoryBudget& memory);
  // `from` has the origin's incarnation. A packet that is too late to tell counts as a second copy.
  bool is_first(const FlowId& from, ByteView numbered);

  // Of the packets sent to each edge, for a hand-over.
  const std::unordered_map<NodeId, uint64_t>& counts() const { return last_sent_; }
  void resume_count(NodeId exit, uint64_t count) { last_sent_[exit] = count; }

 private:
  struct Seen {
    uint64_t incarnation = 0;
    uint64_t highest = 0;
    std::bitset<kRememberedCopies> numbers;  // those up to `highest`, modulo its size
  };

  std::unordered_map<NodeId, uint64_t> last_sent_;
  std::unordered_map<NodeId, Seen> seen_;
};

}  // namespace shortpipe::tunnel
