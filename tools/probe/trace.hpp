#pragma once

#include <list>

#include "tools/control/job.hpp"
#include "tools/probe/contact.hpp"
#include "tools/probe/documents.hpp"
#include "tools/probe/steps.hpp"

namespace shortpipe::tools::probe {

// Asks each node on the way to a destination about its segments, as far as the way is up. For a bond, it does
// that on each path.
class Trace : public Job {
 public:
  Trace(Station& station, Reply& reply, tunnel::NodeId destination, Paths paths);
  // To the node that serves its destination, which is asked what it would do with it.
  Trace(Station& station, Reply& reply, const Attempt& attempt);

 private:
  void start(Station& station, tunnel::NodeId destination, const tunnel::NetworkSnapshot& network);
  void add_bond(Station& station, tunnel::NodeId destination, const tunnel::NetworkSnapshot& network);
  TracedPath& add_path(Station& station, const std::vector<Step>& steps);
  void tick();
  // Returns whether more answers are to come.
  bool ask(TracedPath& path, std::list<Contact>& contacts) const;

  Reply& reply_;
  TraceResult result_;
  std::list<std::list<Contact>> contacts_;  // for each path, one for each of its first stops
  unsigned rounds_ = 0;
  Timer timer_;
};

}  // namespace shortpipe::tools::probe
