#include "os/unix_channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace shortpipe::os {
namespace {

constexpr size_t kLongestLine = 64 * 1024;
constexpr size_t kDescriptorsAtOnce = 253;  // the kernel's limit

// One byte, which carries the descriptors.
struct Message {
  explicit Message(size_t descriptors) { header.msg_controllen = CMSG_SPACE(descriptors * sizeof(int)); }

  char byte = 0;
  iovec vector{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(kDescriptorsAtOnce * sizeof(int))> control{};
  msghdr header{.msg_iov = &vector, .msg_iovlen = 1, .msg_control = control.data()};
};

[[noreturn]] void fail(int error, std::string_view what) {
  errno = error;
  throw_errno(what);
}

}  // namespace

void UnixChannel::await(short event) const {
  pollfd wanted{.fd = socket_.get(), .events = event};
  int ready = 0;
  do {
    ready = poll(&wanted, 1, static_cast<int>(patience_ / 1ms));
  } while (ready < 0 && errno == EINTR);
  if (ready <= 0) fail(ETIMEDOUT, "wait for the other process");
}

void UnixChannel::send_line(std::string_view line) const {
  const std::string whole = std::string(line.substr(0, kLongestLine)) + '\n';
  for (std::string_view left = whole; !left.empty();) {
    await(POLLOUT);
    left.remove_prefix(checked(send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL | MSG_DONTWAIT),
                               "write to the other process"));
  }
}

// A byte at a time, since a longer read would throw away the descriptors that follow.
std::optional<std::string> UnixChannel::read_line() const {
  for (std::string line; line.size() <= kLongestLine;) {
    char letter = 0;
    await(POLLIN);
    const ssize_t size = recv(socket_.get(), &letter, 1, MSG_DONTWAIT);
    if (size <= 0) return line.empty() ? std::nullopt : std::optional(line);
    if (letter == '\n') return line;
    line += letter;
  }
  fail(EMSGSIZE, "read from the other process");
}

void UnixChannel::send_descriptors(std::span<const int> descriptors) const {
  while (!descriptors.empty()) {
    const std::span<const int> some = descriptors.first(std::min(descriptors.size(), kDescriptorsAtOnce));
    Message message(some.size());
    cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(some.size_bytes());
    std::memcpy(CMSG_DATA(rights), some.data(), some.size_bytes());
    await(POLLOUT);
    checked(sendmsg(socket_.get(), &message.header, MSG_NOSIGNAL | MSG_DONTWAIT),
            "pass descriptors to the other process");
    descriptors = descriptors.subspan(some.size());
  }
}

std::vector<Fd> UnixChannel::read_descriptors(size_t count) const {
  constexpr std::string_view kWhat = "take the other process's descriptors";
  std::vector<Fd> descriptors;
  while (descriptors.size() < count) {
    Message message(kDescriptorsAtOnce);
    await(POLLIN);
    checked(recvmsg(socket_.get(), &message.header, MSG_CMSG_CLOEXEC | MSG_DONTWAIT), kWhat);
    const cmsghdr* const rights = CMSG_FIRSTHDR(&message.header);
    std::vector<int> some(rights != nullptr ? (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0);
    if (!some.empty()) std::memcpy(some.data(), CMSG_DATA(rights), some.size() * sizeof(int));
    for (const int descriptor : some) descriptors.emplace_back(descriptor);
    if ((message.header.msg_flags & MSG_CTRUNC) != 0) fail(EMFILE, kWhat);
    if (some.empty()) fail(ECONNRESET, kWhat);
  }
  return descriptors;
}

void UnixChannel::stop_reading() const { shutdown(socket_.get(), SHUT_RD); }

}  // namespace shortpipe::os
