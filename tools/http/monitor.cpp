#include "tools/http/monitor.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "os/socket.hpp"
#include "runtime/log.hpp"
#include "tools/http/flow_ranking.hpp"
#include "tunnel/node/node.hpp"

namespace shortpipe::tools::http {

constexpr Duration kVitalsInterval = 100ms;
constexpr Duration kNetworkInterval = 1s;
constexpr Duration kRankingInterval = 1s;
constexpr Duration kPageInterval = 5ms;

static os::Fd listen_on(Endpoint local, relay::Inheritance& inheritance) {
  return inheritance.listen(relay::PortUse::kHttp, local, [](const os::Fd& socket) {
    os::set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  });
}

Monitor::Monitor(Loop& loop, const tunnel::Node& node, const config::Node& self,
                 relay::Inheritance& inheritance, TakeVitals take_vitals)
    : node_(node),
      take_vitals_(std::move(take_vitals)),
      vitals_timer_(loop),
      network_timer_(loop),
      flows_timer_(loop),
      site_(self, take_vitals_(), node.network()),
      server_(listen_on(*self.http, inheritance),
              [this](const Request& request) { return site_.answer(request); }) {
  log::info("the dashboard and /metrics are at http://{}/", to_string(*self.http));
  publish_vitals();
  network_timer_.start(kNetworkInterval, [this] { publish_network(); });
}

Monitor::~Monitor() = default;

template <class Snapshot>
void Monitor::hand_over(Snapshot snapshot) {
  server_.post([this, snapshot = std::move(snapshot)]() mutable { site_.update(std::move(snapshot)); });
}

void Monitor::publish_vitals() {
  hand_over(take_vitals_());
  vitals_timer_.start(kVitalsInterval, [this] { publish_vitals(); });
  if (ranking_ || !site_.wants_flows(node_.now())) return;
  ranking_ = std::make_unique<FlowRanking>();
  rank_flows();
}

void Monitor::publish_network() {
  hand_over(OlderNodes(node_, node_.snapshot().counters));
  hand_over(node_.network());
  network_timer_.start(kNetworkInterval, [this] { publish_network(); });
}

void Monitor::rank_flows() {
  if (!site_.wants_flows(node_.now())) {
    ranking_ = nullptr;
    return hand_over(std::optional<std::vector<BusyFlow>>());
  }
  std::optional<std::vector<BusyFlow>> busiest = ranking_->advance(node_);
  flows_timer_.start(busiest ? kRankingInterval : kPageInterval, [this] { rank_flows(); });
  if (busiest) hand_over(std::move(busiest));
}

}  // namespace shortpipe::tools::http
