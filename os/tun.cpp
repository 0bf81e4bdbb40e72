#include "os/tun.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

namespace shortpipe::os {

constexpr unsigned kTcpOffloads = TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6 | TUN_F_TSO_ECN;
constexpr unsigned kUdpOffloads = 0x20 | 0x40;  // TUN_F_USO4 and TUN_F_USO6, of Linux 6.2

Fd open_tun(const std::string& name) {
  Fd tun(checked(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC), "open /dev/net/tun"));
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = IFF_TUN | IFF_NO_PI | IFF_VNET_HDR;
  checked(ioctl(tun.get(), TUNSETIFF, &request), "create the TUN device " + name);
  const int little_endian = 1;
  checked(ioctl(tun.get(), TUNSETVNETLE, &little_endian), "set the byte order of " + name);
  checked(ioctl(tun.get(), TUNSETOFFLOAD, kTcpOffloads), "turn on the offloads of " + name);
  return tun;
}

Fd open_link_tun(const std::string& name) {
  Fd tun = open_tun(name);
  ioctl(tun.get(), TUNSETOFFLOAD, kTcpOffloads | kUdpOffloads);
  return tun;
}

}  // namespace shortpipe::os
