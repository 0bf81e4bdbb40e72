#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

#include "base/hash.hpp"
#include "base/rule.hpp"

namespace shortpipe::tunnel {

// Made from names, never from places in the file, so that nodes with different files agree on them.
enum class NodeId : uint32_t {};
enum class SegmentId : uint32_t {};
enum class ClassId : uint32_t {};  // zero is `default`
enum class HostId : uint32_t {};   // see HostBook

NodeId node_id(std::string_view name);
SegmentId segment_id(std::string_view one_end, std::string_view other_end, std::string_view name = "");
ClassId class_id(std::string_view name);

// Whose share of a segment a frame uses. The host is the one that started the conversation.
struct Account {
  ClassId traffic_class{};
  HostId host{};
};

struct FlowId {
  NodeId origin{};
  uint64_t incarnation = 0;  // the origin's
  uint64_t number = 0;       // never reused within it

  uint64_t hash() const { return hash_of({incarnation, number}); }
  auto operator<=>(const FlowId&) const = default;
};

// The segments that a frame crosses, in order.
class Route {
 public:
  static constexpr size_t kMaxSize = kMaxChainNodes - 1;

  void push_back(SegmentId segment) { segments_.at(size_++) = segment; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  SegmentId operator[](size_t index) const { return segments_[index]; }
  const SegmentId* begin() const { return segments_.data(); }
  const SegmentId* end() const { return begin() + size_; }

  Route reversed() const {
    Route back = *this;
    std::reverse(back.segments_.begin(), back.segments_.begin() + size_);
    return back;
  }
  auto operator<=>(const Route&) const = default;

 private:
  uint32_t size_ = 0;
  std::array<SegmentId, kMaxSize> segments_{};
};

}  // namespace shortpipe::tunnel
