#pragma once

#include <deque>

#include "tunnel/flow/active_routes.hpp"
#include "tunnel/flow/channel.hpp"

namespace shortpipe::tunnel {

// Nothing confirms a flow's last frame. If it is lost, the other edge sees the break on the flow's route, and
// asks. But after a move, that edge may still be watching another route. So a flow that has moved is
// remembered here for a while after its end, and a break on its last route brings a RESET.
class UnconfirmedEnds {
 public:
  UnconfirmedEnds(Context& context, Mesh& mesh, ActiveRoutes& routes)
      : context_(context), mesh_(mesh), routes_(routes) {}

  void add(const Channel& channel);
  // Looks at the next few.
  void tick();

 private:
  struct End {
    Channel channel;
    uint64_t epoch = 0;
    Time sent_at;
  };

  // Returns whether it must still be remembered.
  bool review(End& end);

  Context& context_;
  Mesh& mesh_;
  ActiveRoutes& routes_;
  std::deque<End> ends_;
};

}  // namespace shortpipe::tunnel
