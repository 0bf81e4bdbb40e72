#include "relay/edge/tun_device.hpp"

#include <fmt/core.h>
#include <linux/ip.h>
#include <net/if.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "os/sysctl.hpp"
#include "os/tun.hpp"
#include "tunnel/limits.hpp"

namespace shortpipe::relay {

constexpr int kPacketsPerTurn = 64;
// A repaired loss releases a round trip's worth of packets at once, and their answers come back as fast.
constexpr unsigned kQueueLength = 8192;
// Below this the kernel takes IPv6 off a device. Any other MTU is the administrator's to choose.
constexpr uint32_t kLeastMtu = 1280;

static std::string ipv6_switch_of(const std::string& device) {
  return "net.ipv6.conf." + device + ".disable_ipv6";
}

TunDevice::TunDevice(Loop& loop, os::Netlink& netlink, os::Device settings, os::Fd inherited,
                     OnPacket on_packet)
    : loop_(loop),
      netlink_(netlink),
      wanted_(std::move(settings)),
      on_packet_(std::move(on_packet)),
      buffer_(tunnel::kMaxFrameBody) {
  open(inherited ? std::move(inherited) : open_own_tun(wanted_.name));
  restore();
}

void TunDevice::open(os::Fd device) {
  watch_.emplace(loop_, std::move(device)).wait(Watch::kReadable, [this] { read_some(); });
  wanted_.index = static_cast<int>(if_nametoindex(wanted_.name.c_str()));
  netlink_.set_up(wanted_.name, kQueueLength);
}

void TunDevice::write(ByteView packet) {
  // The kernel drops what it does not like, as any router may.
  if (!packet.empty()) std::ignore = ::write(watch_->fd().get(), packet.data(), packet.size());
}

void TunDevice::read_some() {
  for (int count = 0; count < kPacketsPerTurn; ++count) {
    const ssize_t size = read(watch_->fd().get(), buffer_.data(), buffer_.size());
    if (size < 0 && errno == EBADFD) return;  // deleted
    if (size <= 0) break;
    on_packet_(ByteView(buffer_).first(static_cast<size_t>(size)));
  }
  watch_->wait(Watch::kReadable, [this] { read_some(); });
}

// A device without options takes no part in routing.
std::map<int, uint32_t> TunDevice::ipv4_options() const {
  std::map<int, uint32_t> options = wanted_.ipv4_options;
  if (!options.empty() && os::read_sysctl("net.ipv4.ip_forward") == 1) options[IPV4_DEVCONF_FORWARDING] = 1;
  return options;
}

// Where the whole host has it off, that is the administrator's wish.
bool TunDevice::lacks_ipv6() const {
  return os::read_sysctl(ipv6_switch_of(wanted_.name)) == 1 && os::read_sysctl(ipv6_switch_of("all")) == 0 &&
         os::can_write_sysctl(ipv6_switch_of(wanted_.name));
}

std::optional<Damage> TunDevice::find_damage() const {
  const auto damage = [this](Damage::Kind kind, std::string_view how) {
    return Damage{kind, fmt::format("{} {}", wanted_.name, how)};
  };
  const std::optional<os::Device> now = netlink_.device(index());
  if (!now) return damage(Damage::kDevice, "was deleted");
  if (now->name != wanted_.name) return damage(Damage::kDevice, "was renamed");
  if (!now->up) return damage(Damage::kLinkState, "was set down");
  if (now->has_master) return damage(Damage::kLinkState, "was given a master");
  if (now->mtu < kLeastMtu) return damage(Damage::kSetting, fmt::format("was given an MTU of {}", now->mtu));
  if (!std::ranges::includes(now->ipv4_options, ipv4_options()))
    return damage(Damage::kSetting, "had its rp_filter, accept_local, src_valid_mark or forwarding changed");
  if (lacks_ipv6()) return damage(Damage::kSetting, "had IPv6 disabled");
  return std::nullopt;
}

void TunDevice::restore() {
  const std::optional<os::Device> now = netlink_.device(index());
  if (!now) open(open_own_tun(wanted_.name));
  os::Device settings = wanted_;
  settings.ipv4_options = ipv4_options();
  if (now && now->mtu >= kLeastMtu) settings.mtu = now->mtu;
  netlink_.configure(settings);
  if (lacks_ipv6()) os::write_sysctl(ipv6_switch_of(wanted_.name), 0);
}

os::Fd open_own_tun(const std::string& name) {
  try {
    return os::open_tun(name);
  } catch (const std::system_error& error) {
    const char* hint = error.code().value() == EBUSY
                           ? "a node is already running in this network namespace"
                           : "a node with `ip` or `subnets` needs CAP_NET_ADMIN and /dev/net/tun";
    throw std::runtime_error(std::string(error.what()) + "; " + hint);
  }
}

}  // namespace shortpipe::relay
