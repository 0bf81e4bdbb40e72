#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/keys.hpp"
#include "base/rule.hpp"
#include "base/traffic_class.hpp"
#include "base/transport.hpp"
#include "base/units.hpp"

namespace shortpipe::tunnel {

// What the file fixes for one direction of a segment. The tuner chooses the rest.
struct Pinned {
  std::optional<std::string> congestion;
  std::optional<Bytes> buffer;
  std::optional<unsigned> lanes;
  std::optional<Rate> rate;
  Fec fec;
  Transport transport = Transport::kTcp;
};

// What the host lets a node do with its sockets.
struct Abilities {
  std::vector<std::string> algorithms;
  bool can_force_buffers = false;
  Bytes unforced_buffer_limit;
};

// Such as {1, 2, 0}. The releases that did not announce theirs leave it at zeros.
struct Release {
  std::array<uint8_t, 3> numbers{};

  uint64_t packed() const { return numbers[0] << 16 | numbers[1] << 8 | numbers[2]; }
  static Release unpacked(uint64_t word) {
    return {{static_cast<uint8_t>(word >> 16), static_cast<uint8_t>(word >> 8), static_cast<uint8_t>(word)}};
  }
};

// The network as one node sees it.
struct Settings {
  struct Node {
    std::string name;
    std::vector<Prefix> prefixes;  // its own addresses and its subnets; none overlap
    bool internet = false;
    std::optional<std::string> internet_via;
    std::vector<PublicKey> keys;
    bool is_partner = false;  // this node may have traffic for it, so their keys are made ahead of need
    std::string site;         // may be empty
    bool masquerades = false;
  };
  struct Segment {
    std::array<std::string, 2> between;
    Pinned pinned;  // for what this node sends, if it is one of the two
    std::string name;
    bool standby = false;
    std::string dials;  // the address, if it is this node that dials
    bool metered = false;
    bool has_proxy = false;
  };

  std::string self;
  PrivateKey key;
  EndToEnd end_to_end = EndToEnd::kPreferred;
  uint64_t incarnation = 0;  // random, for each start. A process that takes over keeps it
  uint64_t handovers = 0;    // since that start
  uint64_t started = 0;      // microseconds since 1970
  uint64_t file_digest = 0;  // the same for files that mean the same
  Release release;
  std::vector<Node> nodes;
  std::vector<Segment> segments;
  std::vector<Chain> chains;
  std::vector<TrafficClass> classes;
  std::vector<Rule> rules;
  Abilities abilities;
  Bytes memory = 512_MiB;
  Duration path_timeout = 60s;
  bool has_dashboard = false;
  bool follows_reach = false;  // the host wants to hear which nodes are up
};

}  // namespace shortpipe::tunnel
