#include "os/udp.hpp"

#include <linux/errqueue.h>
#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

#include "os/socket.hpp"
#include "os/socket_address.hpp"

namespace shortpipe::os {
namespace {

// About 100 ms at 1 Gbit/s, for when the node is busy elsewhere.
constexpr int kBufferSize = 8 << 20;
// The kernel's limits for one super-packet.
constexpr size_t kMostPieces = 64;
constexpr size_t kMostBytes = 65'000;

// What a message's header points to.
struct Envelope {
  SocketAddress address;
  iovec bytes{};
  alignas(cmsghdr) std::array<uint8_t, CMSG_SPACE(sizeof(in6_pktinfo)) + CMSG_SPACE(sizeof(int))> control{};

  msghdr header(size_t control_size) {
    return {&address.any, address.size, &bytes, 1, control.data(), control_size, 0};
  }

  template <class Value>
  void attach(msghdr& message, int level, int type, const Value& value) {
    const cmsghdr item{CMSG_LEN(sizeof value), level, type};
    std::memcpy(&control.at(message.msg_controllen), &item, sizeof item);
    std::memcpy(&control.at(message.msg_controllen + CMSG_LEN(0)), &value, sizeof value);
    message.msg_controllen += CMSG_SPACE(sizeof value);
  }
};

template <class Value>
Value value_of(const cmsghdr* item) {
  Value value;
  std::memcpy(&value, CMSG_DATA(item), sizeof value);
  return value;
}

void read_control(msghdr& message, UdpReader::Run& run) {
  for (cmsghdr* item = CMSG_FIRSTHDR(&message); item != nullptr; item = CMSG_NXTHDR(&message, item)) {
    const auto is = [&](int level, int type) { return item->cmsg_level == level && item->cmsg_type == type; };
    SocketAddress local;
    if (is(SOL_UDP, UDP_GRO)) {
      run.datagram_size = static_cast<size_t>(value_of<int>(item));
    } else if (is(IPPROTO_IP, IP_PKTINFO)) {
      local.v4 = {.sin_family = AF_INET, .sin_addr = value_of<in_pktinfo>(item).ipi_addr};
      run.path.local = from_kernel(local).address;
    } else if (is(IPPROTO_IPV6, IPV6_PKTINFO)) {
      local.v6 = {.sin6_family = AF_INET6, .sin6_addr = value_of<in6_pktinfo>(item).ipi6_addr};
      run.path.local = from_kernel(local).address;
    }
  }
}

void attach_source(Envelope& envelope, msghdr& message, const UdpWriter::Way& way) {
  const SocketAddress local = to_kernel({way.path.local});
  if (way.path.remote.address.is_v4()) {
    envelope.attach(message, IPPROTO_IP, IP_PKTINFO,
                    in_pktinfo{static_cast<int>(way.interface), local.v4.sin_addr});
  } else {
    envelope.attach(message, IPPROTO_IPV6, IPV6_PKTINFO, in6_pktinfo{local.v6.sin6_addr, way.interface});
  }
}

}  // namespace

void prepare_udp_socket(const Fd& socket) {
  set_option(socket, SOL_UDP, UDP_GRO, 1);
  if (!set_option(socket, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1)) set_option(socket, IPPROTO_IP, IP_PKTINFO, 1);
  // The size of packets is the sender's to find, whatever an ICMP message may claim.
  set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_PROBE);
  set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_PROBE);
  set_option(socket, IPPROTO_IPV6, IPV6_DONTFRAG, 1);
  for (const auto& [forced, capped] : {std::pair(SO_RCVBUFFORCE, SO_RCVBUF), {SO_SNDBUFFORCE, SO_SNDBUF}}) {
    if (!set_option(socket, SOL_SOCKET, forced, kBufferSize))
      set_option(socket, SOL_SOCKET, capped, kBufferSize);
  }
}

void prepare_relay_socket(const Fd& socket) {
  prepare_udp_socket(socket);
  set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_WANT);
  set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_WANT);
  set_option(socket, IPPROTO_IPV6, IPV6_DONTFRAG, 0);
}

void send_datagram(const Fd& socket, const UdpPath& path, ByteView payload) {
  Envelope envelope{to_kernel(path.remote), {const_cast<uint8_t*>(payload.data()), payload.size()}};
  msghdr message = envelope.header(0);
  bool has_gso = false;
  attach_source(envelope, message, {socket, path, 0, has_gso});
  sendmsg(socket.get(), &message, 0);
}

void report_udp_errors(const Fd& socket, bool report) {
  set_option(socket, IPPROTO_IP, IP_RECVERR, report ? 1 : 0);
  set_option(socket, IPPROTO_IPV6, IPV6_RECVERR, report ? 1 : 0);
}

int take_udp_error(const Fd& socket) {
  alignas(cmsghdr) std::array<uint8_t, 256> control{};
  msghdr message{.msg_control = control.data(), .msg_controllen = control.size()};
  if (recvmsg(socket.get(), &message, MSG_ERRQUEUE) < 0) return 0;
  for (cmsghdr* item = CMSG_FIRSTHDR(&message); item != nullptr; item = CMSG_NXTHDR(&message, item)) {
    if (item->cmsg_type == (item->cmsg_level == IPPROTO_IP ? IP_RECVERR : IPV6_RECVERR))
      return static_cast<int>(value_of<sock_extended_err>(item).ee_errno);
  }
  return 0;
}

std::span<const UdpReader::Run> UdpReader::read(const Fd& socket) {
  std::array<Envelope, kRuns> envelopes;
  std::array<mmsghdr, kRuns> messages{};
  for (size_t index = 0; index < kRuns; ++index) {
    envelopes[index].bytes = {&space_[index * kRunSize], kRunSize};
    messages[index].msg_hdr = envelopes[index].header(envelopes[index].control.size());
  }
  const int count = recvmmsg(socket.get(), messages.data(), kRuns, 0, nullptr);
  runs_.resize(static_cast<size_t>(std::max(count, 0)));
  for (size_t index = 0; index < runs_.size(); ++index) {
    const size_t size = messages[index].msg_len;
    runs_[index] = {
        {.remote = from_kernel(envelopes[index].address)}, {&space_[index * kRunSize], size}, size};
    read_control(messages[index].msg_hdr, runs_[index]);
  }
  return runs_;
}

void UdpWriter::add(size_t size, bool alone) {
  const auto can_join = [&](const Run& run) {
    return !run.closed && size <= run.datagram_size && run.size + size <= kMostBytes &&
           run.size < kMostPieces * run.datagram_size;
  };
  if (runs_.empty() || !can_join(runs_.back())) runs_.push_back({used_, 0, size});
  Run& run = runs_.back();
  run.size += size;
  run.closed = alone || size < run.datagram_size;
  used_ += size;
}

void UdpWriter::send(const Way& way) {
  if (way.has_gso) {
    send(way, space_.get(), runs_);
  } else {
    std::vector<Run> singles;
    for (const Run& run : runs_) {
      for (size_t offset = 0; offset < run.size; offset += run.datagram_size)
        singles.push_back(
            {run.start + offset, std::min(run.datagram_size, run.size - offset), run.datagram_size});
    }
    for (size_t first = 0; first < singles.size(); first += kRuns)
      send(way, space_.get(), std::span(singles).subspan(first, std::min(kRuns, singles.size() - first)));
  }
  runs_.clear();
  used_ = 0;
}

void UdpWriter::send(const Way& way, uint8_t* space, std::span<const Run> runs) {
  if (runs.empty()) return;
  std::array<Envelope, kRuns> envelopes;
  std::array<mmsghdr, kRuns> messages{};
  for (size_t index = 0; const Run& run : runs) {
    Envelope& envelope = envelopes.at(index);
    envelope.address = to_kernel(way.path.remote);
    envelope.bytes = {space + run.start, run.size};
    msghdr& message = messages.at(index++).msg_hdr = envelope.header(0);
    attach_source(envelope, message, way);
    if (run.size > run.datagram_size)
      envelope.attach(message, SOL_UDP, UDP_SEGMENT, static_cast<uint16_t>(run.datagram_size));
  }
  for (size_t done = 0; done < runs.size();) {
    const int sent = sendmmsg(way.socket.get(), &messages.at(done), runs.size() - done, 0);
    if (sent < 0 && errno == EIO) way.has_gso = false;
    done += static_cast<size_t>(std::max(sent, 1));
  }
}

}  // namespace shortpipe::os
