#include "os/congestion.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fstream>
#include <set>

#include "os/fd.hpp"

namespace shortpipe::os {

std::vector<std::string> usable_congestion_controls(const std::vector<std::string>& wanted) {
  // Older kernels show the list only in the first network namespace, so try the common ones too.
  std::set<std::string> candidates{"bbr", "cubic", "reno"};
  candidates.insert(wanted.begin(), wanted.end());
  std::ifstream listed("/proc/sys/net/ipv4/tcp_available_congestion_control");
  for (std::string name; listed >> name;) candidates.insert(name);

  std::vector<std::string> usable;
  for (const std::string& name : candidates) {
    const Fd probe(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a TCP socket"));
    if (set_congestion_control(probe.get(), name)) usable.push_back(name);
  }
  return usable;
}

bool set_congestion_control(int socket, const std::string& name) {
  return setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), name.size()) == 0;
}

}  // namespace shortpipe::os
