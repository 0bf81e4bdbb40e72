#pragma once

#include <string>

#include "config/load.hpp"

namespace shortpipe::relay {

struct DaemonOptions {
  std::string control_socket;
  Duration path_timeout{};
};

// Runs one node until SIGTERM or SIGINT, and leaves the host as it found it.
void run_daemon(const config::NodeSetup& setup, const DaemonOptions& options);

}  // namespace shortpipe::relay
