#pragma once

#include <array>
#include <cstdint>

// The names and numbers that an edge claims on its host. docs/host.md lists them for administrators.
namespace shortpipe::relay {

inline constexpr const char* kTunName = "shortpipe0";

inline constexpr uint32_t kLaneMark = 0x7301;      // a packet or conntrack entry that never enters the TUN
inline constexpr uint32_t kArrivedMark = 0x7302;   // from a host behind this node, for a split flow's leg
inline constexpr uint32_t kLoopbackMark = 0x7303;  // the same, from a program on this host
inline constexpr uint32_t kLegMark = 0x7304;       // a dialled leg's packet, and any leg's conntrack entry
inline constexpr uint32_t kErrorMark = 0x7305;     // an ICMP error from the far side
inline constexpr uint32_t kInternetMark = 0x7306;  // on its way to the node that `internet_via` names
inline constexpr uint32_t kExitMark = 0x7307;      // of a leg that an Internet exit has dialled

inline constexpr uint32_t kTunTable = 7443;
inline constexpr uint32_t kLegTable = 7444;
inline constexpr uint32_t kInternetTable = 7445;
inline constexpr uint32_t kFirstRulePriority = 5000;
inline constexpr uint32_t kLastResortPriority = 50000;  // after the main table

// With `internet_via`, the node's own traffic to these keeps the host's routes. The daemon needs names to
// reach the exit, and its queries may be made for it by another program, such as systemd-resolved.
inline constexpr std::array<uint16_t, 2> kNameServerPorts{53, 853};

}  // namespace shortpipe::relay
