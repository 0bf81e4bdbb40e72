#include "relay/edge/route_export.hpp"

#include <system_error>

#include "runtime/log.hpp"

namespace shortpipe::relay {

// It looks this often for routes that another program has removed, unless that would take over a hundredth of
// the time.
constexpr Duration kCheckInterval = 1s;
constexpr int kRestPerWork = 100;

void RouteExport::set(std::optional<uint32_t> table, std::set<Prefix> prefixes) {
  const std::optional<uint32_t> before = std::exchange(table_, table);
  if (before && before != table) match(*before, {});
  prefixes_ = std::move(prefixes);
  keep();
}

void RouteExport::keep() {
  if (!table_) return timer_.cancel();
  const Time began = clock_now();
  match(*table_, prefixes_);
  timer_.start(std::max(kCheckInterval, (clock_now() - began) * kRestPerWork), [this] { keep(); });
}

void RouteExport::match(uint32_t table, const std::set<Prefix>& wanted) {
  std::string fault;
  const auto attempt = [&](const auto& change) {
    try {
      change();
    } catch (const std::system_error& error) {
      fault = error.what();
    }
  };
  const int tun = tun_();
  std::set<Prefix> present;
  attempt([&] {
    for (const os::KernelRoute& route : netlink_.routes_in(table)) {
      if (route.device != tun) continue;
      wanted.contains(route.to) ? void(present.insert(route.to)) : netlink_.remove_route(route);
    }
  });
  for (const Prefix& prefix : wanted) {
    // Routing daemons pass over routes that seem to be the kernel's own.
    if (!present.contains(prefix))
      attempt([&] { netlink_.add_route({.table = table, .to = prefix, .device = tun, .foreign = true}); });
  }
  if (std::exchange(fault_, fault) != fault && !fault.empty()) log::warn("export_routes: {}", fault);
}

}  // namespace shortpipe::relay
