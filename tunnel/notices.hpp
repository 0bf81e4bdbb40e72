#pragma once

#include <array>
#include <string_view>
#include <variant>

#include "base/address.hpp"
#include "base/units.hpp"
#include "tunnel/wire/ids.hpp"

// What a node has to tell its operator about sealing, access and its name.
namespace shortpipe::tunnel {

// Whether the nodes between two edges are kept out of their traffic, or why not.
enum class Seal : uint8_t {
  kSealed,
  kOneSegment,  // so there is no node in between
  kAwaitsKey,   // traffic waits for a handshake
  kOffHere,
  kOffThere,
  kOlderRelease,
  kKeyUnknownHere,
  kKeyUnknownThere,
};

constexpr bool is_private(Seal seal) { return seal <= Seal::kAwaitsKey; }

// The words are a public interface.
inline std::string_view name_of(Seal seal) {
  return std::array{"sealed",    "one segment",   "awaits key",       "off here",
                    "off there", "older release", "key unknown here", "key unknown there"}
      .at(static_cast<size_t>(seal));
}

inline std::string_view explain(Seal seal) {
  return std::array{
      "its traffic is sealed from edge to edge", "it is a neighbour, so no other node sees its traffic",
      "its traffic waits for a handshake",       "this node's file says `end_to_end: off`",
      "its file says `end_to_end: off`",         "it runs an older release",
      "this node's file lacks its key",          "its file lacks this node's key"}
      .at(static_cast<size_t>(seal));
}

struct SealChange {
  NodeId edge{};
  Seal seal{};
};

// A path that keeps delivering bad frames, and that is used only if there is no other.
struct ShunnedPath {
  Route route;
  std::vector<NodeId> nodes;  // from this one
  Duration left{};
};

struct ForgedAnnouncement {
  NodeId in_name_of{};
  NodeId neighbour{};  // that passed it on
};

// Of a conversation, by a rule.
struct Rejection {
  uint8_t protocol = 0;
  Endpoint source;  // with no port, if the protocol has none
  Endpoint destination;
  NodeId entry{};
  int line = 0;
  uint64_t untold = 0;  // since the one before
};

// Another live process has this node's name.
struct NameClash {};

using Notice = std::variant<NameClash, SealChange, ShunnedPath, ForgedAnnouncement, Rejection>;

// Lets a burst through, and then one a second.
class NoticeLimit {
 public:
  bool allows(Time now) {
    if (paid_at_ > now) return false;
    paid_at_ = std::max(paid_at_, now - kBurst) + 1s;
    return true;
  }

 private:
  static constexpr Duration kBurst = 10s;
  Time paid_at_ = Time::min();
};

}  // namespace shortpipe::tunnel
