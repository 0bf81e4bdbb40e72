#pragma once

#include <string>

#include "os/fd.hpp"

namespace shortpipe::os {

// Creates a TUN device, which lives as long as the descriptor. It does not block, and takes TCP
// super-packets and unfinished checksums: a 10-byte little-endian virtio_net_hdr precedes each packet.
Fd open_tun(const std::string& name);
// The same, with UDP super-packets too where the kernel has them, as a network card takes them.
Fd open_link_tun(const std::string& name);

}  // namespace shortpipe::os
