#pragma once

#include "config/load.hpp"
#include "relay/edge/address_watch.hpp"
#include "relay/edge/interceptor.hpp"
#include "relay/edge/rehearsal.hpp"
#include "relay/edge/route_export.hpp"
#include "relay/forward/forwards.hpp"
#include "tunnel/flow/host.hpp"

namespace shortpipe::relay {

// Where a node meets end hosts: its TUN, if it has addresses, and the forwards that enter or leave here.
class Edge final : public tunnel::Host {
 public:
  // Called when the edge has set its host up for a new role, and when the host has changed around it.
  using OnHostChanged = std::function<void(const EdgeRole& role, const HostSetup& setup)>;

  Edge(Loop& loop, const config::NodeSetup& setup, OnHostChanged on_host_changed)
      : loop_(loop), on_host_changed_(std::move(on_host_changed)), duties_(setup) {}

  // `inheritance` must last until `on_taken_over`, if there is any.
  void start(tunnel::Node& node, Inheritance& inheritance);
  // Breaks no flow that the change does not concern. If it throws, the old set-up stands. The node must
  // neither gain its first address nor lose its last.
  void reconfigure(const config::NodeSetup& setup);
  // Closes the forwards' listeners and withdraws the exported routes, for good.
  void stop_accepting();
  void on_reach_changed(const std::optional<std::set<tunnel::NodeId>>& reached);

  void describe(ParcelWriter& parcel);
  void on_taken_over();
  // After a process that was to take over has failed.
  void take_back(bool has_other_tables);

  std::unique_ptr<tunnel::Leg> dial(const tunnel::Open& request, tunnel::NodeId origin) override;
  std::unique_ptr<tunnel::Leg> hold(const tunnel::IpPacket& syn) override {
    return interceptor_ ? interceptor_->hold(syn) : nullptr;
  }
  void deliver(ByteView packet) override {
    if (interceptor_) interceptor_->deliver(packet);
  }
  bool pass_to_leg(const tunnel::IpPacket& packet) override {
    return interceptor_ && interceptor_->pass_to_leg(packet);
  }
  std::unique_ptr<tunnel::Leg> take_over(ByteView description, const tunnel::Open& request,
                                         tunnel::NodeId origin) override;
  bool deliver_datagram(const tunnel::DatagramKey& key, bool is_reply, ByteView payload,
                        tunnel::NodeId edge) override {
    return forwards_->deliver_datagram(key, is_reply, payload, edge);
  }
  uint64_t list_datagrams(uint64_t cursor, const ListDatagrams& add) override {
    return forwards_->list_datagrams(cursor, add);
  }
  // At the end of each turn, so that no packet waits beyond it.
  void flush() {
    if (interceptor_) interceptor_->flush();
  }

  // What is broken in the host's set-up. Empty if nothing is.
  std::string fault() const { return interceptor_ ? interceptor_->fault() : ""; }
  // The answer to `doctor`.
  std::string rehearse() { return rehearsal_.begin(duties_.role); }

 private:
  // The edge's own copy of what concerns it in the file.
  struct Duties {
    explicit Duties(const config::NodeSetup& setup);

    EdgeRole role;
    Forwards::Duties forwards;
  };

  void on_new_role();
  void watch_virtual_ip();
  std::set<Prefix> prefixes_that(const EdgeRole& role, bool are_reached) const;
  void export_routes();

  Loop& loop_;
  OnHostChanged on_host_changed_;
  tunnel::Node* node_ = nullptr;
  Inheritance* inheritance_ = nullptr;
  Duties duties_;
  std::optional<std::set<tunnel::NodeId>> reached_;
  std::optional<Interceptor> interceptor_;
  Rehearsal rehearsal_{loop_, *this};  // after the interceptor, whose legs it holds
  std::optional<Forwards> forwards_;
  std::optional<RouteExport> export_;
  std::optional<AddressWatch> virtual_ip_;
};

}  // namespace shortpipe::relay
