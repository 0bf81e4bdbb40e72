#include "relay/forward/forwards.hpp"

#include "tunnel/node/node.hpp"

namespace shortpipe::relay {

Forwards::Duties::Duties(const config::NodeSetup& setup) {
  for (const config::Forward& forward : setup.network.forwards) {
    const bool is_udp = forward.kind == config::Forward::Kind::kUdp;
    if (forward.entry == setup.name) (is_udp ? entering_udp : entering).emplace(forward.listen, forward);
    if (setup.self().answers_to(forward.exit)) (is_udp ? leaving_udp : leaving).push_back(forward);
  }
  if (std::ranges::none_of(leaving, &config::Forward::reaches_internet)) return;
  for (const config::Node& node : setup.network.nodes) {
    std::ranges::copy(node.subnets, std::back_inserter(network));
    std::ranges::transform(node.ips, std::back_inserter(network), Prefix::of_host);
  }
}

Forwards::Forwards(Loop& loop, tunnel::Node& node, Inheritance& inheritance)
    : entrances_(std::in_place, loop, node, inheritance),
      exits_(loop, node.counters()),
      udp_entrances_(loop, node, inheritance),
      udp_exits_(loop, node, inheritance) {}

void Forwards::prepare(const Duties& wanted, Inheritance& inheritance) {
  if (entrances_) entrances_->ports().prepare(wanted.entering, inheritance);
  udp_entrances_.ports().prepare(wanted.entering_udp, inheritance);
}

void Forwards::commit(Duties wanted) {
  if (entrances_) entrances_->ports().commit(std::move(wanted.entering));
  udp_entrances_.ports().commit(std::move(wanted.entering_udp));
  udp_entrances_.prune();
  exits_.set(std::move(wanted.leaving), std::move(wanted.network));
  udp_exits_.set(wanted.leaving_udp);
}

void Forwards::roll_back() {
  if (entrances_) entrances_->ports().roll_back();
  udp_entrances_.ports().roll_back();
}

void Forwards::describe(ParcelWriter& parcel) const {
  if (entrances_) entrances_->describe(parcel);
  udp_entrances_.describe(parcel);
  udp_exits_.describe(parcel);
}

// Those that enter here come first.
uint64_t Forwards::list_datagrams(uint64_t cursor, const ListDatagrams& add) {
  constexpr uint64_t kLeaving = uint64_t{1} << 62;
  if (const uint64_t next = cursor < kLeaving ? udp_entrances_.list(cursor, add) : 0) return next;
  const uint64_t next = udp_exits_.list(cursor < kLeaving ? 0 : cursor - kLeaving, add);
  return next != 0 ? next + kLeaving : 0;
}

}  // namespace shortpipe::relay
