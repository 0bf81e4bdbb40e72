#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "os/fd.hpp"

namespace shortpipe::os {

// Lines and descriptors over a connected Unix stream socket. Each call blocks, for a limited time, and throws
// std::system_error if it fails.
class UnixChannel {
 public:
  UnixChannel(const Fd& socket, Duration patience) : socket_(socket), patience_(patience) {}

  void send_line(std::string_view line) const;
  // Nothing at the end of the stream.
  std::optional<std::string> read_line() const;
  void send_descriptors(std::span<const int> descriptors) const;
  std::vector<Fd> read_descriptors(size_t count) const;
  // The other end's sends fail from now on. What it has sent can still be read.
  void stop_reading() const;

 private:
  void await(short event) const;

  const Fd& socket_;
  Duration patience_;
};

}  // namespace shortpipe::os
