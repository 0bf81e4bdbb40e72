#include "os/congestion.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <fstream>
#include <set>

#include "base/transport.hpp"
#include "os/fd.hpp"
#include "os/fixed_rate.hpp"

namespace shortpipe::os {

static bool can_set(const std::string& name) {
  const Fd probe(checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "open a TCP socket"));
  return set_congestion_control(probe.get(), name);
}

std::vector<std::string> usable_congestion_controls(const std::vector<std::string>& wanted) {
  if (std::ranges::count(wanted, kFixedRate) > 0 && !can_set(kFixedRate)) register_fixed_rate();
  // Older kernels show the list only in the first network namespace, so try the common ones too.
  std::set<std::string> candidates{"bbr", "cubic", "reno", kFixedRate};
  candidates.insert(wanted.begin(), wanted.end());
  std::ifstream listed("/proc/sys/net/ipv4/tcp_available_congestion_control");
  for (std::string name; listed >> name;) candidates.insert(name);

  std::vector<std::string> usable;
  for (const std::string& name : candidates) {
    if (!is_a_fixed_rate_name(name) && can_set(name)) usable.push_back(name);
  }
  return usable;
}

bool set_congestion_control(int socket, const std::string& name) {
  const std::string_view in_kernel = name == kFixedRate ? fixed_rate_name() : name;
  return setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, in_kernel.data(), in_kernel.size()) == 0;
}

}  // namespace shortpipe::os
