#pragma once

#include <array>
#include <thread>
#include <vector>

#include "config/network.hpp"
#include "os/fd.hpp"
#include "os/file.hpp"

namespace shortpipe::lab {

struct EmulatedLink {
  std::array<os::Fd, 2> ends;  // TUN devices
  config::LabLink properties;
};

// Carries packets between the ends of each link, on one thread, for as long as it lives.
class Emulator {
 public:
  Emulator(std::vector<EmulatedLink> links, uint64_t seed);
  ~Emulator();

 private:
  void run(uint64_t seed) const;

  std::vector<EmulatedLink> links_;
  os::Pipe stop_ = os::make_pipe();
  std::jthread thread_;
};

}  // namespace shortpipe::lab
