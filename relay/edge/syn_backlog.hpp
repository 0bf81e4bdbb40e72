#pragma once

#include <functional>
#include <list>
#include <map>
#include <utility>

#include "base/address.hpp"

namespace shortpipe::relay {

// The clients whose SYN an edge has taken, and whose connection is not yet made. Each may cost the far edge a
// descriptor.
class SynBacklog {
  struct Entry {
    IpAddress host;
    std::function<void()> evict;
  };

 public:
  // A host at its limit is refused. At the limit for all, the oldest makes way instead: a flood from forged
  // addresses would otherwise shut everyone out.
  static constexpr size_t kMaxForOneHost = 2048;
  static constexpr size_t kMaxInAll = 8192;

  // A client's place, which it gives up on destruction.
  class Place {
   public:
    // `evict` must destroy the place.
    Place(SynBacklog& home, const IpAddress& host, std::function<void()> evict) : home_(home) {
      if (home.entries_.size() >= kMaxInAll) std::exchange(home.entries_.front().evict, nullptr)();
      entry_ = home.entries_.insert(home.entries_.end(), {host, std::move(evict)});
      ++home.counts_[host];
    }
    Place(const Place&) = delete;
    ~Place() {
      if (--home_.counts_[entry_->host] == 0) home_.counts_.erase(entry_->host);
      home_.entries_.erase(entry_);
    }

   private:
    SynBacklog& home_;
    std::list<Entry>::iterator entry_;
  };

  bool has_room_for(const IpAddress& host) const {
    const auto count = counts_.find(host);
    return count == counts_.end() || count->second < kMaxForOneHost;
  }

 private:
  std::list<Entry> entries_;  // oldest first
  std::map<IpAddress, size_t> counts_;
};

}  // namespace shortpipe::relay
