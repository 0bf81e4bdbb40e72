#pragma once

#include <deque>

#include "tools/probe/agent.hpp"
#include "tools/probe/call.hpp"

namespace shortpipe::tools::probe {

// Puts questions to the node at the end of a route, and keeps the answers until they are taken.
// With an empty route, that is this node.
class Contact {
 public:
  struct Answer {
    Time asked_at;
    Duration round_trip{};
    Reading reading;
  };

  Contact(Station& station, const tunnel::Route& route);

  void ask(const Question& question);
  std::vector<Answer> take() { return std::exchange(answers_, {}); }
  // Why no more answers are to be expected.
  std::optional<std::string> failure() const;

 private:
  void collect();

  Station& station_;
  tunnel::Route route_;
  std::optional<Agent> local_;
  Call call_;
  std::deque<Time> unanswered_;
  Time heard_at_;
  std::vector<Answer> answers_;
};

}  // namespace shortpipe::tools::probe
