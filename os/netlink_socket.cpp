#include "os/netlink_socket.hpp"

#include <libmnl/libmnl.h>

#include <algorithm>
#include <stdexcept>
#include <system_error>

namespace shortpipe::os {

// The kernel fills up to 32 KiB at a time.
constexpr size_t kReadSize = 32 << 10;
constexpr int kReadsPerDrain = 256;
constexpr int kDumpTries = 4;

void NetlinkRequest::begin(uint16_t type, uint16_t flags, NetlinkBytes header) {
  mnl_nlmsg_put_header(buffer_.data());
  message()->nlmsg_type = type;
  message()->nlmsg_flags = flags | NLM_F_REQUEST | NLM_F_ACK;
  std::memcpy(mnl_nlmsg_put_extra_header(message(), header.size()), header.data(), header.size());
}

void NetlinkRequest::put_bytes(uint16_t type, NetlinkBytes value) {
  if (!mnl_attr_put_check(message(), sizeof buffer_, type, value.size(), value.data()))
    throw std::length_error("a netlink request is too long");
}

void NetlinkRequest::put_text(uint16_t type, const std::string& text) {
  put_bytes(type, {reinterpret_cast<const uint8_t*>(text.c_str()), text.size() + 1});
}

void NetlinkRequest::nest(uint16_t type, const std::function<void()>& fill) {
  nlattr* start = mnl_attr_nest_start_check(message(), sizeof buffer_, type);
  if (start == nullptr) throw std::length_error("a netlink request is too long");
  fill();
  mnl_attr_nest_end(message(), start);
}

NetlinkBytes NetlinkAttributes::bytes(uint16_t type) const {
  const auto left_at = [this](const nlattr* at) {
    return static_cast<int>(all_.data() + all_.size() - reinterpret_cast<const uint8_t*>(at));
  };
  for (const auto* at = reinterpret_cast<const nlattr*>(all_.data()); mnl_attr_ok(at, left_at(at));
       at = mnl_attr_next(at)) {
    if (mnl_attr_get_type(at) == type)
      return {static_cast<const uint8_t*>(mnl_attr_get_payload(at)), mnl_attr_get_payload_len(at)};
  }
  return {};
}

std::string NetlinkAttributes::text(uint16_t type) const {
  const NetlinkBytes found = bytes(type);
  return {found.begin(), std::find(found.begin(), found.end(), 0)};
}

std::optional<uint64_t> NetlinkAttributes::big_endian(uint16_t type) const {
  const NetlinkBytes found = bytes(type);
  if (found.empty()) return std::nullopt;
  uint64_t number = 0;
  for (const uint8_t byte : found) number = number << 8 | byte;
  return number;
}

std::vector<NetlinkAttributes> NetlinkAttributes::items() const {
  std::vector<NetlinkAttributes> items;
  for (NetlinkBytes rest = all_; !rest.empty();) {
    const auto* item = reinterpret_cast<const nlattr*>(rest.data());
    if (!mnl_attr_ok(item, static_cast<int>(rest.size()))) break;
    items.emplace_back(rest.subspan(MNL_ATTR_HDRLEN, mnl_attr_get_payload_len(item)));
    rest = rest.subspan(std::min<size_t>(rest.size(), MNL_ALIGN(item->nla_len)));
  }
  return items;
}

NetlinkSocket::NetlinkSocket(int protocol)
    : socket_(mnl_socket_open2(protocol, SOCK_CLOEXEC | SOCK_NONBLOCK), mnl_socket_close) {
  if (!socket_ || mnl_socket_bind(socket_.get(), 0, MNL_SOCKET_AUTOPID) != 0)
    throw_errno("open a netlink socket");
  // Errors need not quote the request, and dumps hold only what is asked for.
  for (const int option : {NETLINK_CAP_ACK, NETLINK_GET_STRICT_CHK}) {
    int on = 1;
    mnl_socket_setsockopt(socket_.get(), option, &on, sizeof on);
  }
}

NetlinkSocket::NetlinkSocket(Fd socket) : socket_(mnl_socket_fdopen(socket.get()), mnl_socket_close) {
  if (!socket_) throw_errno("take over a netlink socket");
  socket.release();
}

int NetlinkSocket::descriptor() const { return mnl_socket_get_fd(socket_.get()); }

void NetlinkSocket::join(int group) {
  checked(mnl_socket_setsockopt(socket_.get(), NETLINK_ADD_MEMBERSHIP, &group, sizeof group),
          "listen to netlink");
}

void NetlinkSocket::send(NetlinkBytes messages) {
  checked(mnl_socket_sendto(socket_.get(), messages.data(), messages.size()), "write to netlink");
}

int NetlinkSocket::receive(const Reader& read) {
  alignas(nlmsghdr) std::array<uint8_t, kReadSize> buffer;
  int left = static_cast<int>(mnl_socket_recvfrom(socket_.get(), buffer.data(), buffer.size()));
  if (left < 0) return errno;
  for (const auto* message = reinterpret_cast<const nlmsghdr*>(buffer.data()); mnl_nlmsg_ok(message, left);
       message = mnl_nlmsg_next(message, &left)) {
    read({message,
          message->nlmsg_type,
          {static_cast<const uint8_t*>(mnl_nlmsg_get_payload(message)), mnl_nlmsg_get_payload_len(message)}});
  }
  return 0;
}

bool NetlinkSocket::drain(const Reader& read) {
  bool whole = true;
  for (int count = 0; count < kReadsPerDrain; ++count) {
    const int error = receive(read);
    if (error == EAGAIN) break;
    whole &= error == 0;
  }
  return whole;
}

int NetlinkSocket::attempt(NetlinkRequest request, const Reader& read) {
  nlmsghdr* message = request.message();
  message->nlmsg_seq = ++sequence_;
  if (mnl_socket_sendto(socket_.get(), message, message->nlmsg_len) < 0) return errno;
  std::optional<int> outcome;
  bool interrupted = false;
  while (!outcome) {
    const int error = receive([&](const NetlinkMessage& reply) {
      if (reply.raw->nlmsg_seq != sequence_) return;
      interrupted |= (reply.raw->nlmsg_flags & NLM_F_DUMP_INTR) != 0;
      if (reply.type == NLMSG_ERROR || reply.type == NLMSG_DONE) {
        outcome = -value_of<int>(reply.payload);
      } else if (read) {
        read(reply);
      }
    });
    if (error != 0) return error;
    if (abandoned_) return ECANCELED;
  }
  return interrupted ? EINTR : *outcome;
}

void NetlinkSocket::require(NetlinkRequest request, std::string_view what, const Reader& read) {
  if (const int error = attempt(request, read))
    throw std::system_error(error, std::generic_category(), std::string(what));
}

void NetlinkSocket::dump(const NetlinkRequest& request, const std::function<void()>& restart,
                         const Reader& read) {
  // A list that changes while it is read may have gaps. On a host that never rests, the last try must do.
  int error = EINTR;
  for (int tries = 0; tries < kDumpTries && error == EINTR; ++tries) {
    restart();
    error = attempt(request, read);
  }
  if (error != 0 && error != EINTR && error != ENOENT && error != EAFNOSUPPORT && error != EOPNOTSUPP)
    throw std::system_error(error, std::generic_category(), "read a list from the kernel");
}

}  // namespace shortpipe::os
