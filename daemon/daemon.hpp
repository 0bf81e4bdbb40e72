#pragma once

#include <optional>
#include <string>

#include "base/address.hpp"
#include "base/units.hpp"

namespace shortpipe::daemon {

struct DaemonOptions {
  std::string file;
  std::string node;
  std::string key_file;
  std::string control_socket;
  std::optional<Endpoint> http;  // in place of the file's
  bool watch = false;
  bool take_over = false;
  Duration path_timeout{};
  Duration drain_timeout{};
};

// Runs one node until SIGTERM or SIGINT. Throws InputError if its files are bad.
void run_daemon(const DaemonOptions& options);

}  // namespace shortpipe::daemon
