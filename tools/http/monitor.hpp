#pragma once

#include "config/network.hpp"
#include "relay/inheritance.hpp"
#include "runtime/loop.hpp"
#include "tools/http/site.hpp"

namespace shortpipe::tools::http {

class FlowRanking;

// Serves a node's `http` address. On the loop it only takes snapshots, at a pace that no client can raise.
class Monitor {
 public:
  using TakeVitals = std::function<Vitals()>;
  // Throws if it cannot listen.
  Monitor(Loop& loop, const tunnel::Node& node, const config::Node& self, relay::Inheritance& inheritance,
          TakeVitals take_vitals);
  ~Monitor();

  // Shows a change at once, not within a tenth of a second.
  void publish_vitals();
  void describe(tunnel::ParcelWriter& parcel) const {
    describe_listener(parcel, relay::PortUse::kHttp, server_.descriptor());
  }

 private:
  void publish_network();
  void rank_flows();
  template <class Snapshot>
  void hand_over(Snapshot snapshot);

  const tunnel::Node& node_;
  TakeVitals take_vitals_;
  std::unique_ptr<FlowRanking> ranking_;  // while a page is showing the flows
  Timer vitals_timer_;
  Timer network_timer_;
  Timer flows_timer_;
  Site site_;
  Server server_;
};

}  // namespace shortpipe::tools::http
