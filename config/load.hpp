#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "config/network.hpp"

namespace shortpipe::config {

inline constexpr std::string_view kFixedNeedsBpf =
    "'fixed' over TCP, which is a BPF program, and BPF is not allowed here. It takes Linux 6.0 with BTF, "
    "CAP_NET_ADMIN and, to load it once, CAP_BPF and CAP_PERFMON. With `transport: quic` it takes no "
    "privilege";

// A lab file may leave out keys and addresses.
enum class Purpose { kRun, kLab };

// These throw InputError with every error, one a line, as FILE:LINE:COL: message.
Network parse_network(std::string_view text, const std::string& file_name, Purpose purpose);
Network load_network(const std::string& path, Purpose purpose);

// What one daemon runs on.
struct NodeSetup {
  Network network;
  std::string name;  // as `nodes` spells it
  PrivateKey key;

  const Node& self() const { return *network.find_node(name); }
};

// The congestion controls that this host lets a node use, given those that the file asks of it: the
// kernel may load one on demand.
using UsableAlgorithms = std::function<std::vector<std::string>(const std::vector<std::string>& wanted)>;

// Also checks that the node exists, that the key is its own, and that the algorithms with which it is
// to send are usable.
NodeSetup load_node(const std::string& path, const std::string& node, const std::string& key_file,
                    const UsableAlgorithms& algorithms);

// A network file that parses back to the same value.
std::string to_yaml(const Network& network);
// Tells versions of a file apart, whatever their comments and layout.
uint64_t digest_of(const Network& network);

}  // namespace shortpipe::config
