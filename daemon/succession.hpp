#pragma once

#include "daemon/successor.hpp"
#include "tools/control/job.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::daemon {

// A running daemon's part in being replaced: by a process that asks, or by one that it starts for `upgrade`.
class Succession {
 public:
  struct Parts {
    std::function<void(tunnel::ParcelWriter&)> describe;
    // The other process has failed, and may have changed the host. The argument says whether its tables too.
    std::function<void(bool)> go_on;
    // It has taken over. Nothing that it now owns may be touched.
    Callback let_go;
  };

  Succession(Loop& loop, tunnel::Node& node, Parts parts)
      : loop_(loop), node_(node), parts_(std::move(parts)), reassure_(loop) {}

  // Null for any other request. If the other process takes over, this does not return.
  std::unique_ptr<tools::Job> start_job(std::string_view request, tools::Reply& reply);

 private:
  struct Client;

  std::unique_ptr<tools::Job> upgrade(tools::Reply& reply);
  void reassure_client();
  void fail_upgrade(const Successor::Failure& failure);
  void answer_take_over(std::string_view request, const os::Fd& connection);
  [[noreturn]] void leave(int successor);
  void note_failure(const std::string& why);

  Loop& loop_;
  tunnel::Node& node_;
  Parts parts_;
  const Invocation invocation_;
  std::optional<Successor> successor_;
  tools::Reply* client_ = nullptr;  // of the upgrade, for as long as it waits
  Timer reassure_;
};

}  // namespace shortpipe::daemon
