#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "os/fd.hpp"

struct mnl_socket;
struct nlmsghdr;

// Netlink's messages and sockets, on libmnl.
namespace shortpipe::os {

using NetlinkBytes = std::span<const uint8_t>;

template <class Value>
NetlinkBytes bytes_of(const Value& value) {
  return {reinterpret_cast<const uint8_t*>(&value), sizeof value};
}

// What the bytes lack is zero.
template <class Value>
Value value_of(NetlinkBytes bytes) {
  Value value{};
  if (!bytes.empty()) std::memcpy(&value, bytes.data(), std::min(sizeof value, bytes.size()));
  return value;
}

class NetlinkRequest {
 public:
  template <class Header>
  NetlinkRequest(uint16_t type, uint16_t flags, const Header& header) {
    begin(type, flags, bytes_of(header));
  }

  template <class Value>
  void put(uint16_t type, const Value& value) {
    put_bytes(type, bytes_of(value));
  }
  void put_bytes(uint16_t type, NetlinkBytes value);
  void put_text(uint16_t type, const std::string& text);
  // What `fill` puts goes inside an attribute of this type.
  void nest(uint16_t type, const std::function<void()>& fill);

  nlmsghdr* message() { return reinterpret_cast<nlmsghdr*>(buffer_.data()); }

 private:
  void begin(uint16_t type, uint16_t flags, NetlinkBytes header);

  std::array<uint32_t, 256> buffer_{};
};

// A missing attribute reads as empty, or as zero.
class NetlinkAttributes {
 public:
  explicit NetlinkAttributes(NetlinkBytes all) : all_(all) {}

  NetlinkBytes bytes(uint16_t type) const;
  template <class Value = uint32_t>
  Value get(uint16_t type) const {
    return value_of<Value>(bytes(type));
  }
  std::string text(uint16_t type) const;
  NetlinkAttributes nested(uint16_t type) const { return NetlinkAttributes(bytes(type)); }
  std::optional<uint64_t> big_endian(uint16_t type) const;  // of any size, as nftables has its numbers
  std::vector<NetlinkAttributes> items() const;             // of a list

 private:
  NetlinkBytes all_;
};

struct NetlinkMessage {
  const nlmsghdr* raw = nullptr;
  uint16_t type = 0;
  NetlinkBytes payload;

  // The fixed header of the message's family, and the attributes after it.
  template <class Header>
  std::pair<Header, NetlinkAttributes> split() const {
    return {value_of<Header>(payload),
            NetlinkAttributes(payload.subspan(std::min(sizeof(Header), payload.size())))};
  }
};

// The kernel answers within the call that asks it, so nothing here waits.
class NetlinkSocket {
 public:
  using Reader = std::function<void(const NetlinkMessage&)>;

  explicit NetlinkSocket(int protocol);
  // One that another process has opened.
  explicit NetlinkSocket(Fd socket);
  int descriptor() const;

  // Returns the kernel's errno, or zero.
  int attempt(NetlinkRequest request, const Reader& read = nullptr);
  // Throws std::system_error for that errno, naming `what`.
  void require(NetlinkRequest request, std::string_view what, const Reader& read = nullptr);

  // What `parse` makes of each message of a dump, where it makes anything. It is empty if the kernel lacks
  // what is asked for.
  template <class Item>
  std::vector<Item> dump(const NetlinkRequest& request,
                         const std::function<std::optional<Item>(const NetlinkMessage&)>& parse) {
    std::vector<Item> items;
    dump(
        request, [&] { items.clear(); },
        [&](const NetlinkMessage& message) {
          if (std::optional<Item> item = parse(message)) items.push_back(std::move(*item));
        });
    return items;
  }

  // For a reader that has seen enough. The attempt ends with ECANCELED, and the socket is of no more use.
  void abandon() { abandoned_ = true; }

  void join(int group);
  void send(NetlinkBytes messages);
  // Reads what waits, up to a limit. Returns false if the kernel had to drop some.
  bool drain(const Reader& read);

 private:
  void dump(const NetlinkRequest& request, const std::function<void()>& restart, const Reader& read);
  int receive(const Reader& read);

  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
  uint32_t sequence_ = 0;
  bool abandoned_ = false;
};

}  // namespace shortpipe::os
