#pragma once

#include <cstdint>
#include <string_view>

namespace shortpipe::tunnel {

struct Counters {
  uint64_t lanes_unknown_key = 0;
  uint64_t lanes_bad_handshake = 0;
  uint64_t lanes_handshake_timeout = 0;
  uint64_t lanes_bad_frame = 0;
  uint64_t lanes_refused = 0;
  uint64_t lanes_broken = 0;
  uint64_t silences = 0;
  uint64_t fallbacks = 0;
  uint64_t flows_opened = 0;
  uint64_t flows_reset = 0;
  uint64_t flows_refused = 0;
  uint64_t flows_moved = 0;
  uint64_t flows_over_limit = 0;
  uint64_t dials_refused = 0;
  uint64_t syns_refused = 0;
  uint64_t out_of_descriptors = 0;
  uint64_t out_of_ports = 0;
  uint64_t packets_sent = 0;
  uint64_t packets_received = 0;
  uint64_t packets_dropped = 0;
  uint64_t packets_rejected = 0;
  uint64_t datagrams_sent = 0;
  uint64_t repairs_sent = 0;
  uint64_t datagrams_recovered = 0;
  uint64_t frames_protected = 0;
  uint64_t frames_repeated = 0;
  uint64_t spoofed = 0;
  uint64_t frames_forged = 0;
  uint64_t frames_replayed = 0;
  uint64_t frames_without_key = 0;
  uint64_t frames_unsealed = 0;
  uint64_t refused_unsealed = 0;
  uint64_t announcements_forged = 0;
  uint64_t paths_shunned = 0;
  uint64_t sealing_handshakes = 0;
  uint64_t rejected_at_exit = 0;
  uint64_t resent_bytes = 0;
  uint64_t shed_bytes = 0;
  uint64_t rescued_bytes = 0;
  uint64_t copies_dropped = 0;
  uint64_t bonds_declined = 0;
  uint64_t packets_to_partner = 0;
  uint64_t proxy_requests = 0;
  uint64_t proxy_requests_bad = 0;
  uint64_t proxy_dials_forbidden = 0;
  uint64_t targets_skipped = 0;
  uint64_t udp_conversations = 0;
  uint64_t udp_conversations_evicted = 0;
  uint64_t name_clashes = 0;
  uint64_t handovers = 0;
  uint64_t handovers_failed = 0;
  uint64_t reloads = 0;
  uint64_t reloads_refused = 0;
  uint64_t setup_repairs = 0;
};

struct CounterInfo {
  std::string_view name;
  std::string_view help;
  uint64_t Counters::* member;
};

// The names are a public interface, in `status` and in the metrics.
inline constexpr CounterInfo kCounters[] = {
    {"lanes_unknown_key", "Connections closed for a key that no neighbour has", &Counters::lanes_unknown_key},
    {"lanes_bad_handshake", "Connections closed for a failed handshake", &Counters::lanes_bad_handshake},
    {"lanes_handshake_timeout", "Connections closed for an unfinished handshake",
     &Counters::lanes_handshake_timeout},
    {"lanes_bad_frame", "Lanes closed for an invalid frame", &Counters::lanes_bad_frame},
    {"lanes_refused", "Connections refused for coming too fast", &Counters::lanes_refused},
    {"lanes_broken", "Lanes that ended while in use", &Counters::lanes_broken},
    {"silences", "Times that a neighbour's heartbeat was overdue", &Counters::silences},
    {"fallbacks", "Times that a segment fell back from QUIC to TCP", &Counters::fallbacks},
    {"flows_opened", "Flows that connected", &Counters::flows_opened},
    {"flows_reset", "Flows that connected and then ended in a reset", &Counters::flows_reset},
    {"flows_refused", "Flows that never connected", &Counters::flows_refused},
    {"flows_moved", "Times that a flow changed its chain", &Counters::flows_moved},
    {"flows_over_limit", "Flows refused at the limit on flows", &Counters::flows_over_limit},
    {"dials_refused", "Flows refused at the limit on pending dials", &Counters::dials_refused},
    {"syns_refused", "SYNs refused at the limit on unanswered ones", &Counters::syns_refused},
    {"out_of_descriptors", "Connections refused at the limit on file descriptors",
     &Counters::out_of_descriptors},
    {"out_of_ports", "Connections refused for want of a source port", &Counters::out_of_ports},
    {"packets_sent", "Packets that entered the network here", &Counters::packets_sent},
    {"packets_received", "Packets that left the network here", &Counters::packets_received},
    {"packets_dropped", "Packets with no path, or dropped from a queue", &Counters::packets_dropped},
    {"packets_rejected", "Packets and SYNs that a rule rejected", &Counters::packets_rejected},
    {"datagrams_sent", "QUIC datagrams sent with packets or short flows in them", &Counters::datagrams_sent},
    {"repairs_sent", "QUIC datagrams sent for error correction", &Counters::repairs_sent},
    {"datagrams_recovered", "Lost datagrams that error correction restored", &Counters::datagrams_recovered},
    {"frames_protected", "Frames of short flows sent with error correction", &Counters::frames_protected},
    {"frames_repeated", "Those of them that had to be sent again", &Counters::frames_repeated},
    {"spoofed", "Packets and flows whose addresses do not belong to their edges", &Counters::spoofed},
    {"frames_forged", "Frames dropped here as changed, forged or misdirected", &Counters::frames_forged},
    {"frames_replayed", "Sealed frames dropped here for having come before", &Counters::frames_replayed},
    {"frames_without_key", "Sealed frames dropped here for a key that this node does not have",
     &Counters::frames_without_key},
    {"frames_unsealed", "Frames dropped here that should have been sealed", &Counters::frames_unsealed},
    {"refused_unsealed", "Flows and packets refused here because they could not be sealed",
     &Counters::refused_unsealed},
    {"announcements_forged", "Announcements dropped for want of their node's signature",
     &Counters::announcements_forged},
    {"paths_shunned", "Times that a path was shunned for delivering bad frames", &Counters::paths_shunned},
    {"sealing_handshakes", "Handshakes completed with other edges", &Counters::sealing_handshakes},
    {"rejected_at_exit", "Flows and packets of other edges that a rule rejected here",
     &Counters::rejected_at_exit},
    {"resent_bytes", "Flow data that this edge sent again", &Counters::resent_bytes},
    {"shed_bytes", "Data dropped here for want of memory", &Counters::shed_bytes},
    {"rescued_bytes", "Flow data that was sent again because another path of its bond was late",
     &Counters::rescued_bytes},
    {"copies_dropped", "Duplicated packets whose other copy had come first", &Counters::copies_dropped},
    {"bonds_declined", "Flows and conversations kept to one path, as their far edge runs an older release",
     &Counters::bonds_declined},
    {"packets_to_partner", "Hosts' packets passed to another edge of this site",
     &Counters::packets_to_partner},
    {"proxy_requests", "Requests that clients made of this node's proxies", &Counters::proxy_requests},
    {"proxy_requests_bad", "Those that were malformed, unsupported, too long or too slow",
     &Counters::proxy_requests_bad},
    {"proxy_dials_forbidden", "Addresses that a proxy's `to` kept this exit from dialling",
     &Counters::proxy_dials_forbidden},
    {"targets_skipped", "Times that one of a forward's several targets was taken for dead",
     &Counters::targets_skipped},
    {"udp_conversations", "Conversations of UDP forwards that began here or left here",
     &Counters::udp_conversations},
    {"udp_conversations_evicted", "Those that were forgotten early, at the limit",
     &Counters::udp_conversations_evicted},
    {"name_clashes", "Times that another live process had this node's name", &Counters::name_clashes},
    {"handovers", "Times that a new process took this node over", &Counters::handovers},
    {"handovers_failed", "Times that one tried, and this node went on as it was",
     &Counters::handovers_failed},
    {"reloads", "Reloads that were applied", &Counters::reloads},
    {"reloads_refused", "Reloads that were refused", &Counters::reloads_refused},
    {"setup_repairs", "Times that this edge put back what another program had changed on its host",
     &Counters::setup_repairs},
};
static_assert(sizeof kCounters / sizeof(CounterInfo) == sizeof(Counters) / sizeof(uint64_t));

}  // namespace shortpipe::tunnel
