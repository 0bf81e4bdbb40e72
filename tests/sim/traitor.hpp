#pragma once

#include "tests/sim/hosts.hpp"

namespace shortpipe::sim {

// A transit node that has its own key, has seen all that it carried, and does what it likes on its own links.
class Traitor {
 public:
  enum class Ways {
    kTampers,   // changes, truncates, replays, reorders and forges, but leaves the far edge a trace of each
                // frame
    kAnything,  // also drops, changes headers, and lies in announcements
  };

  Traitor(Network& network, size_t node, Hosts& hosts, Ways ways, uint64_t seed);
  ~Traitor() { network_.mischief().meddles = nullptr; }

  // Sends something unprompted.
  void strike();
  // An announcement, to each of its neighbours.
  void announce(const tunnel::NodeState& state, std::optional<size_t> signed_by);
  // The truth, as far as it goes.
  tunnel::NodeState state_of(size_t node);

  double share = 0.05;  // of the frames that it meddles with

 private:
  size_t any(size_t count) { return random_() % count; }
  std::vector<tunnel::Frame> meddle(const tunnel::Frame& frame);
  tunnel::Frame changed(tunnel::Frame frame);
  tunnel::Frame with_other_header(tunnel::Frame frame);
  tunnel::Frame forged_like(tunnel::Frame frame);
  void lie();
  void hand_over(size_t link, const tunnel::Frame& frame);
  size_t any_link();

  Network& network_;
  size_t node_;
  Hosts& hosts_;
  Ways ways_;
  std::mt19937_64 random_;
  MemoryBudget& memory_;
  std::vector<size_t> links_;
  std::vector<tunnel::Frame> seen_;
  std::vector<tunnel::Frame> announcements_;
};

}  // namespace shortpipe::sim
