#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/address.hpp"

// Rules live here because config/ reads them and tunnel/ applies them, and neither includes the other.
namespace shortpipe {

enum class Mode : uint8_t { kSplit, kTunnel, kReject };
enum class Opening : uint8_t { kConfirmed, kEarly };
enum class Paths : uint8_t { kBest, kBond, kDuplicate };
enum class EndToEnd : uint8_t { kPreferred, kRequired, kOff };

struct Chain {
  std::vector<std::string> nodes;          // from edge to edge
  std::map<size_t, std::string> segments;  // those that are named, by the place of the node before each

  std::string segment_after(size_t node) const { return segments.contains(node) ? segments.at(node) : ""; }
  Chain reversed() const {
    Chain back{{nodes.rbegin(), nodes.rend()}};
    for (const auto& [node, name] : segments) back.segments[nodes.size() - 2 - node] = name;
    return back;
  }
  auto operator<=>(const Chain&) const = default;
};
inline constexpr size_t kMaxChainNodes = 32;

// A place in the network file, for messages. It is no part of what the file means.
struct WrittenAt {
  int line = 0;
  int column = 0;
  bool operator==(const WrittenAt& /*other*/) const { return true; }
};

struct PortRange {
  uint16_t first = 0;
  uint16_t last = 0;
  bool operator==(const PortRange&) const = default;
};

// Every list that is not empty must have an entry that fits. An end's prefixes and nodes count as one list.
struct Match {
  std::vector<uint8_t> protocols;  // IP protocol numbers
  std::vector<Prefix> from;
  std::vector<Prefix> to;
  std::vector<PortRange> source_ports;
  std::vector<PortRange> ports;
  std::vector<uint8_t> dscps;
  std::vector<std::string> from_nodes;  // each stands for its `ip` and `subnets`
  std::vector<std::string> to_nodes;
  bool operator==(const Match&) const = default;
};

struct Rule {
  Match match;
  std::optional<Mode> mode;
  std::optional<Opening> open;
  std::optional<Chain> chain;  // serves both ways, and only traffic between its two ends
  std::optional<std::string> traffic_class;
  std::optional<Paths> paths;
  WrittenAt written_at;
  bool operator==(const Rule&) const = default;
};

}  // namespace shortpipe
