#pragma once

#include <chrono>
#include <climits>

#include "os/netlink_socket.hpp"
#include "os/nft_rule.hpp"

// Writes nftables tables with libnftnl. It reads none of the host's, unlike libnftables, which parses them
// all before any change, and crashes on some that a later release of it has made.
namespace shortpipe::os::nft {

enum class TableFamily : uint8_t { kInet = 1, kIp = 2, kNetdev = 5, kIp6 = 10 };

// Priorities before and after every chain of the host's.
inline constexpr int kFirst = INT_MIN + 1;
inline constexpr int kLast = INT_MAX - 1;

struct Hook {
  enum Point { kPrerouting, kInput, kForward, kOutput, kPostrouting };

  Point point = kPrerouting;  // in a `netdev` table, this one is the device's ingress
  int priority = 0;
  std::string type = "filter";
  std::string device;
  bool operator==(const Hook&) const = default;
};

struct Chain {
  std::string name;
  std::optional<Hook> hook;
  std::vector<Rule> rules;
  bool operator==(const Chain&) const = default;
};

struct AddressSet {
  std::string name;
  Family family = Family::kIpv4;
  std::vector<Prefix> prefixes;  // they may overlap
  // With this, rules fill the set instead, with up to 65,535 addresses.
  std::optional<std::chrono::milliseconds> lifetime;
  bool operator==(const AddressSet&) const = default;
};

struct Table {
  TableFamily family = TableFamily::kInet;
  std::string name;
  // No other program can change an owned table, and it goes with its session, even on a crash.
  bool owned = true;
  std::vector<AddressSet> sets;
  std::vector<Chain> chains;  // with none, the table is removed
  bool operator==(const Table&) const = default;
};

// The same for tables that the kernel would take for the same.
uint64_t digest_of(const Table& table);

class Session {
 public:
  Session();
  // Takes over the socket, and so the tables, of another process's session.
  explicit Session(Fd socket) : socket_(std::move(socket)) {}
  int descriptor() const { return socket_.descriptor(); }
  // Drops the answers that a process which shared the socket has left unread.
  void forget_answers();

  // Puts the tables in the place of any with their names, in one transaction. Throws std::system_error.
  void replace(std::span<const Table> tables);
  // Throws as `replace` would, but changes nothing.
  void check(std::span<const Table> tables);
  // Whether the kernel's table of that name has as many rules.
  bool holds(const Table& table);

 private:
  void transact(std::span<const Table> tables, bool commit);

  NetlinkSocket socket_;
};

}  // namespace shortpipe::os::nft
