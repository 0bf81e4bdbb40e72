#pragma once

#include "os/traffic_control.hpp"
#include "relay/edge/routing_plan.hpp"
#include "relay/edge/ruleset.hpp"
#include "relay/edge/tun_device.hpp"
#include "relay/inheritance.hpp"

namespace shortpipe::relay {

// The devices, addresses, routes, rules, filters and nftables tables that lead an edge's traffic into its TUN
// and its legs. It takes over what an earlier daemon left. All is undone on destruction, unless the role
// blocks when down.
class HostSetup {
 public:
  HostSetup(Loop& loop, Inheritance& inheritance, TunDevice::OnPacket from_host);
  HostSetup(const HostSetup&) = delete;
  ~HostSetup();

  void send_to_host(ByteView packet) { tun_.write(packet); }
  void send_to_leg(ByteView packet) { leg_device_.write(packet); }

  // There is a listener for each family in use. If this throws, the set-up before it stands.
  void apply(const EdgeRole& role, const std::vector<Endpoint>& listeners);
  // Allows for what has changed around the edge, such as a new local network. Returns whether anything had.
  bool follow_host();

  // These find an example of each kind. The first is cheap, and finds what the kernel sends no notice of.
  std::vector<Damage> find_damage_to_devices();
  std::vector<Damage> find_damage_to_routing();
  void restore();

  void describe(ParcelWriter& parcel) const;
  // Until this, an inherited set-up is still the other process's, and is not undone.
  void on_taken_over() { lender_ = nullptr; }
  // After a process that was to take over has failed. It may have replaced the tables.
  void take_back(bool has_other_tables);

  int tun_index() const { return tun_.index(); }
  const HostSurvey& survey() const { return applied_->host; }
  // What the kernel lacks for the legs' packets to stay in it. Empty if they do.
  const std::string& fast_path_error() const { return fast_path_error_; }

 private:
  struct Applied {
    EdgeRole role;
    std::vector<Endpoint> listeners;
    HostSurvey host;
    RoutingPlan routing;
  };

  // What one process passes to the next.
  struct Handed {
    uint32_t tun = 0;  // places in the parcel
    uint32_t leg_device = 0;
    uint32_t nftables = 0;
    std::vector<uint64_t> tables;  // their digests
    std::vector<Endpoint> addresses;
    bool has_masqueraded = false;

    void fields(auto& io) { io(tun, leg_device, nftables, tables, addresses, has_masqueraded); }
  };

  static std::optional<Handed> handed_in(const Inheritance& inheritance);
  HostSetup(Loop& loop, Inheritance& inheritance, const std::optional<Handed>& handed,
            TunDevice::OnPacket from_host);

  void apply(Applied wanted);
  void install(Applied& wanted);
  std::array<os::Redirect, 2> redirects() const;
  void add_redirects();

  os::Netlink netlink_;
  // These three open before any leg. When the daemon is killed, the kernel closes its descriptors from the
  // last to the first, so the legs' resets still reach their hosts.
  TunDevice tun_;
  TunDevice leg_device_;
  os::nft::Session nftables_;
  std::optional<Applied> applied_;
  Ruleset ruleset_;
  std::vector<uint64_t> inherited_tables_;
  const Inheritance* lender_ = nullptr;
  std::set<IpAddress> addresses_;  // on the TUN, where the administrator may have added others
  std::string fast_path_error_;
  bool has_labels_ = true;
  bool has_masqueraded_ = false;
  std::optional<bool> blocks_when_down_;  // until it is known, an earlier block is left alone
};

// Whether a daemon with `when_down: block` has set its routes up here. It may be running or not.
bool host_has_block();
// Removes all that a daemon which is not running has left on the host.
void clear_host();
// The same, for a daemon whose devices are gone or about to go.
void clear_routing();

}  // namespace shortpipe::relay
