#include "relay/neighbours/link_plan.hpp"

namespace shortpipe::relay {

LinkPlans plan_links(const config::NodeSetup& setup) {
  LinkPlans plans;
  for (const config::Segment& segment : setup.network.segments) {
    const auto& [a, b] = segment.between;
    if (a != setup.name && b != setup.name) continue;
    const size_t own = a == setup.name ? 0 : 1;
    const config::Node& peer = *setup.network.find_node(segment.between[1 - own]);
    const bool dials = setup.network.dialler_of(segment) == own;
    LinkPlan& plan = plans[tunnel::segment_id(a, b, segment.name)] = {
        segment.name.empty() ? peer.name : peer.name + " (" + segment.name + ")",
        peer.public_keys,
        {dials ? setup.network.address_of(segment, 1 - own) : std::nullopt, segment.interface[own]},
        segment.transport};
    if (dials && segment.proxy[own]) plan.binding.way.emplace(*segment.proxy[own], plan.binding.dial.value());
  }
  return plans;
}

}  // namespace shortpipe::relay
