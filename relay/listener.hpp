#pragma once

#include "relay/loop.hpp"

namespace shortpipe::relay {

// Accepts connections. At the descriptor limit it refuses them, where a plain loop would spin.
class Listener {
 public:
  using Accepted = std::function<void(os::Fd socket, const Endpoint& remote)>;
  Listener(Loop& loop, os::Fd listening, Accepted accepted);

  const os::Fd& fd() const { return watch_.fd(); }

 private:
  void accept_some();
  void refuse_one();

  Watch watch_;
  Accepted accepted_;
  os::Fd spare_;
};

}  // namespace shortpipe::relay
