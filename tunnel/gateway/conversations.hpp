#pragma once

#include <list>
#include <memory>
#include <unordered_map>
#include <utility>

#include "tunnel/fading_sum.hpp"
#include "tunnel/ip/ip_packet.hpp"
#include "tunnel/limits.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

struct RouteChoice;

// What an edge remembers about the packets that it sends for one tuple.
struct Conversation {
  NodeId exit{};
  uint64_t label = 0;  // stands for the tuple in the queues along the chain
  Account account;
  uint8_t dscp = 0;  // for which its class and paths were chosen
  Paths paths = Paths::kBest;
  std::shared_ptr<RouteChoice> choice;
  bool is_reply = false;               // it started at the other edge, and goes back the way that it came
  std::optional<Route> path;           // that it keeps to: that way, or its own of a bond
  std::optional<uint64_t> checked_at;  // the topology's version
  FadingSum recently_sent;
  Time used_at;
  std::optional<Time> cut_off_at;  // since when it has had no route

  // To another edge of the same site.
  void redirect(NodeId other_exit) {
    if (std::exchange(exit, other_exit) == other_exit) return;
    choice = nullptr;
    path.reset();
    paths = Paths::kBest;
    dscp = UINT8_MAX;  // so that the rules are applied anew
  }
};

// Stands for the tuple of a packet's fragments.
inline Tuple fragment_key(const IpPacket& packet) {
  const uint32_t id = packet.fragment_id.value();
  return {.source = {packet.tuple.source.address, static_cast<uint16_t>(id >> 16)},
          .destination = {packet.tuple.destination.address, static_cast<uint16_t>(id)}};
}

// No call forgets more than a few of them.
class Conversations {
 public:
  explicit Conversations(uint64_t secret) : index_(0, TupleHash{secret}) {}

  size_t size() const { return index_.size(); }

  Conversation* find(const Tuple& tuple, Time now) {
    const auto found = index_.find(tuple);
    if (found == index_.end() || has_expired(*found->second, now)) return nullptr;
    return &touch(found->second, now);
  }

  Conversation& remember(const Tuple& tuple, Conversation conversation, Time now) {
    if (size() >= kMaxConversations && !index_.contains(tuple)) {
      const bool tcp_is_older =
          others_.empty() || (!tcp_.empty() && tcp_.front().second.used_at < others_.front().second.used_at);
      forget_oldest(tcp_is_older ? tcp_ : others_);
    }
    const auto [entry, added] = index_.try_emplace(tuple);
    if (added) entry->second = line_of(tuple).emplace(line_of(tuple).end(), tuple, Conversation());
    entry->second->second = std::move(conversation);
    return touch(entry->second, now);
  }

  // The least recently used first.
  void for_each(const auto& take) const {
    for (const Line* line : {&tcp_, &others_}) {
      for (const auto& [tuple, conversation] : *line) take(tuple, conversation);
    }
  }

  void expire_some(Time now) {
    for (Line* line : {&tcp_, &others_}) {
      for (size_t left = kExpiredAtOnce; left > 0 && !line->empty() && has_expired(line->front(), now);
           --left)
        forget_oldest(*line);
    }
  }

 private:
  static constexpr size_t kExpiredAtOnce = 1024;
  using Line = std::list<std::pair<Tuple, Conversation>>;  // the least recently used first

  // As in a stateful firewall, a TCP connection may be silent for much longer than the rest.
  static bool has_expired(const Line::value_type& entry, Time now) {
    return now - entry.second.used_at > (entry.first.protocol == kTcp ? Duration(120h) : Duration(3min));
  }
  Line& line_of(const Tuple& tuple) { return tuple.protocol == kTcp ? tcp_ : others_; }
  Conversation& touch(Line::iterator entry, Time now) {
    Line& line = line_of(entry->first);
    line.splice(line.end(), line, entry);
    entry->second.used_at = now;
    return entry->second;
  }
  void forget_oldest(Line& line) {
    index_.erase(line.front().first);
    line.pop_front();
  }

  Line tcp_;
  Line others_;
  std::unordered_map<Tuple, Line::iterator, TupleHash> index_;
};

}  // namespace shortpipe::tunnel
