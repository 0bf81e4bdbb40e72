#pragma once

#include <optional>

#include "config/network.hpp"
#include "runtime/connector.hpp"

namespace shortpipe::relay {

// A way to a neighbour through an HTTP proxy.
struct ProxyWay {
  // Reads the password from the environment, or the file that it names. Throws InputError.
  ProxyWay(const config::HttpProxy& given, const HostPort& neighbour);

  HostPort proxy;
  std::string request;  // it may hold the password, and so is never logged
  bool operator==(const ProxyWay&) const = default;
};

// Asks a proxy, on a connection to it, to connect that to the neighbour.
class ProxyTunnel {
 public:
  // `done` may destroy the tunnel.
  ProxyTunnel(Loop& loop, const ProxyWay& way, Connector::Result connected, Connector::Done done);

 private:
  void read_answer();
  void finish(const std::string& failure);

  Connector::Result result_;
  Connector::Done done_;
  Watch watch_;
  Timer timeout_;
  std::string answer_;
};

}  // namespace shortpipe::relay
