#include "tools/http/flow_ranking.hpp"

#include "tools/control/chains.hpp"
#include "tools/control/flow_json.hpp"

namespace shortpipe::tools::http {
namespace {

constexpr size_t kRanked = 12;

// Of flows that stand still, those that carried more come first.
bool is_busier(const BusyFlow& one, const BusyFlow& other) {
  return std::pair(one.sending + one.receiving, one.sent + one.received) >
         std::pair(other.sending + other.receiving, other.sent + other.received);
}

}  // namespace

std::optional<std::vector<BusyFlow>> FlowRanking::advance(const tunnel::Node& node) {
  tunnel::FlowPage page = node.flows(cursor_);
  for (tunnel::FlowSnapshot& flow : page.flows) consider(std::move(flow), node);
  cursor_ = page.next;
  if (cursor_ != 0) return std::nullopt;
  last_round_.swap(this_round_);
  this_round_.clear();
  return std::exchange(busiest_, {});
}

void FlowRanking::consider(tunnel::FlowSnapshot flow, const tunnel::Node& node) {
  if (!is_established(flow.state)) return;
  const Reading now{node.now(), flow.sent.count, flow.received.count};
  this_round_.emplace(flow.key, now);

  const auto known = last_round_.find(flow.key);
  const Reading before = known == last_round_.end() ? Reading{now.time - flow.age} : known->second;
  const Duration interval = std::max<Duration>(now.time - before.time, 1ms);
  BusyFlow entry{std::move(flow), Bytes{now.sent - before.sent} / interval,
                 Bytes{now.received - before.received} / interval};
  if (busiest_.size() == kRanked) {
    if (!is_busier(entry, busiest_.back())) return;
    busiest_.pop_back();
  }
  entry.chain = chain_of(entry, node);
  entry.limits = with_limits(entry, node, {});
  const auto place = std::ranges::upper_bound(busiest_, entry, is_busier);
  busiest_.insert(place, std::move(entry));
}

}  // namespace shortpipe::tools::http
