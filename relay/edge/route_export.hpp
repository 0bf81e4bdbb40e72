#pragma once

#include "os/netlink.hpp"
#include "runtime/loop.hpp"

namespace shortpipe::relay {

// Keeps a kernel table of routes into the TUN, for a routing daemon to learn. No policy rule leads to that
// table, and the routes go with the TUN.
class RouteExport {
 public:
  // `tun` gives the device's index, which a repair may change.
  RouteExport(Loop& loop, std::function<int()> tun) : tun_(std::move(tun)), timer_(loop) {}

  // With no table, it removes what it has exported.
  void set(std::optional<uint32_t> table, std::set<Prefix> prefixes);
  std::optional<uint32_t> table() const { return table_; }
  // Of the process before.
  void adopt(std::optional<uint32_t> table) { table_ = table; }

 private:
  void keep();
  void match(uint32_t table, const std::set<Prefix>& wanted);

  os::Netlink netlink_;
  std::function<int()> tun_;
  std::optional<uint32_t> table_;
  std::set<Prefix> prefixes_;
  std::string fault_;
  Timer timer_;
};

}  // namespace shortpipe::relay
