#pragma once

#include "base/units.hpp"
#include "os/fd.hpp"

namespace shortpipe::os {

// The part of TCP_INFO that only the kernel's own header has, which clashes with the C library's.
struct TcpCounts {
  uint32_t arrived_out_of_order = 0;
  Duration window_closed_for{};
};
TcpCounts tcp_counts(const Fd& socket);

}  // namespace shortpipe::os
