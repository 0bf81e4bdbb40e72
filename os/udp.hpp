#pragma once

#include <memory>
#include <vector>

#include "base/address.hpp"
#include "base/slice.hpp"
#include "os/fd.hpp"

// UDP in bulk: many datagrams to a system call, and those of one size as one super-packet (GSO and GRO).
namespace shortpipe::os {

struct UdpPath {
  IpAddress local;  // all zeros: the kernel chooses
  Endpoint remote;
  bool operator==(const UdpPath&) const = default;
};

// Asks for super-packets, large buffers and each datagram's local address, and forbids fragments.
void prepare_udp_socket(const Fd& socket);
// The same for other programs' datagrams, which may be of any size.
void prepare_relay_socket(const Fd& socket);
// One that the kernel does not take is lost, as it might be on the way.
void send_datagram(const Fd& socket, const UdpPath& path, ByteView payload);
// Whether ICMP errors fail the next read, though the socket is not connected.
void report_udp_errors(const Fd& socket, bool report);
// The oldest of those errors, or 0. One that is left unread keeps the socket ready.
int take_udp_error(const Fd& socket);

class UdpReader {
 public:
  // Datagrams of one size, but for a shorter last.
  struct Run {
    UdpPath path;
    ByteView bytes;
    size_t datagram_size = 0;

    // An empty datagram counts too.
    void for_each(const auto& take) const {
      size_t offset = 0;
      do {
        take(bytes.subspan(offset, std::min(datagram_size, bytes.size() - offset)));
      } while ((offset += datagram_size) < bytes.size());
    }
  };

  // What it returns lasts until the next read. If that is nothing, errno says why.
  std::span<const Run> read(const Fd& socket);

 private:
  static constexpr size_t kRuns = 32;
  static constexpr size_t kRunSize = 64 * 1024;

  std::unique_ptr<uint8_t[]> space_ = std::make_unique_for_overwrite<uint8_t[]>(kRuns * kRunSize);
  std::vector<Run> runs_;
};

// Datagrams for one path, built where they are sent from.
class UdpWriter {
 public:
  static constexpr size_t kLargest = 1500;

  struct Way {
    const Fd& socket;
    UdpPath path;
    unsigned interface = 0;
    bool& has_gso;  // cleared once the device turns out to lack it
  };

  Space space() { return {&space_[used_], kLargest}; }
  // Takes the datagram that was built in `space`. One that may be too large for the path must go `alone`.
  void add(size_t size, bool alone = false);
  bool is_full() const { return used_ + kLargest > kSize || runs_.size() == kRuns; }
  // What the kernel does not take is lost, as it might be on the way.
  void send(const Way& way);

 private:
  static constexpr size_t kRuns = 32;
  static constexpr size_t kSize = 192 * 1024;

  struct Run {
    size_t start = 0;
    size_t size = 0;
    size_t datagram_size = 0;
    bool closed = false;
  };

  static void send(const Way& way, uint8_t* space, std::span<const Run> runs);

  std::unique_ptr<uint8_t[]> space_ = std::make_unique_for_overwrite<uint8_t[]>(kSize);
  size_t used_ = 0;
  std::vector<Run> runs_;
};

}  // namespace shortpipe::os
