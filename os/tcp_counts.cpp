#include "os/tcp_counts.hpp"

#include <linux/tcp.h>
#include <netinet/in.h>

namespace shortpipe::os {

TcpCounts tcp_counts(const Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return {info.tcpi_rcv_ooopack, Duration(info.tcpi_rwnd_limited)};
}

}  // namespace shortpipe::os
