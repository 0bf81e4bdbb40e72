#pragma once

#include <optional>

#include "relay/loop.hpp"

namespace shortpipe::relay {

// Resolves a name afresh and connects to the first of its addresses that answers.
class Connector {
 public:
  struct Result {
    os::Fd socket;  // empty if no address answered
    int error = 0;  // with a socket: how it failed just after it connected
    std::string why;
  };
  using Prepare = std::function<bool(const os::Fd&)>;  // false, with errno set, gives up that address
  using Done = std::function<void(Result)>;

  // Each address gets `patience`. `done` may destroy the connector.
  Connector(Loop& loop, const HostPort& target, Duration patience, Prepare prepare, Done done);

 private:
  void try_next(int error, std::string why);
  void on_answer();

  Loop& loop_;
  Duration patience_;
  Prepare prepare_;
  Done done_;
  std::vector<Endpoint> untried_;
  std::optional<Watch> attempt_;
  Timer timeout_;
  Lookup lookup_;
};

// Whether a socket that reports this error had been connected first.
inline bool failed_after_connecting(int error) { return error == ECONNRESET || error == EPIPE; }

}  // namespace shortpipe::relay
