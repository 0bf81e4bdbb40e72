#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "config/fields.hpp"
#include "config/load.hpp"

namespace shortpipe::config {

// Reads a document into a Network, section by section, checking each against those before it. Each
// section has its own file, read_SECTION.cpp.
class Reader {
 public:
  // Throws InputError if the file has any error.
  Reader(const Value& root, Purpose purpose, Errors& errors);

  const Network& network() const { return network_; }

  // What the checks need to know of a node, beyond its typed values.
  struct NodeFacts {
    size_t index = 0;  // in Network::nodes
    Place place;
    Place key_place;
    bool has_address = false;  // even a bad one, which is then the only error
    std::set<std::string> neighbours;
    std::optional<size_t> island;                           // the same for all nodes that segments connect
    std::vector<std::pair<std::string, Place>> algorithms;  // those it needs of the kernel
  };
  const NodeFacts& facts(std::string_view node) const;
  std::string unknown_node(std::string_view name) const;  // the message

 private:
  struct Claim {
    std::string node;
    int line = 0;
  };

  void read_nodes(const Field& nodes);
  void read_node(const Field::Entry& entry);
  void read_public_keys(const Field& keys, Node& node);
  void read_listeners(const Field& listen, uint16_t port, Node& node);
  void read_http(const Field& http, Node& node);
  // Returns whether `wanted` is free of them.
  static bool check_lane_ports(const Field& field, const Endpoint& wanted, const Node& node);
  void read_edge_settings(const Field& map, Node& node);
  void read_subnets(const Field& subnets, Node& node);
  void read_ips(const Field& ips, Node& node);
  void read_site(const Fields& fields, Node& node);
  void settle_site(const Field& map, Node& node);

  void read_classes(const Field& classes);
  const TrafficClass* find_class(std::string_view name) const;
  std::optional<std::string> read_class_name(const Field& field) const;  // as `classes` spells it
  static bool says_no_rate(const Field& field);
  std::optional<Rate> read_rate(const Field& field) const;
  void check_guarantees(const Field& field, Rate rate) const;

  using Ends = std::array<std::string, 2>;
  void read_segment(const Field& entry);
  std::optional<Ends> read_between(const Field& between);
  void read_segment_name(const Fields& fields, Segment& segment);
  void read_lane_proxies(const Fields& fields, Segment& segment);
  void read_uplinks(const Fields& fields, Segment& segment);
  std::array<Field, 2> by_end(const Field& map, std::string_view key, const Segment& segment);
  void read_sending(const Fields& fields, Segment& segment);
  TwoWayLink read_lab(const Field& lab, const std::string& owner, const Segment& segment);

  std::optional<Chain> read_chain(const Field& list);
  void check_hop(const Field& item, const Ends& ends, const std::optional<Field>& named, Chain& chain);
  void read_ends(const Field& list, std::vector<Prefix>& prefixes, std::vector<std::string>& nodes);
  Match read_match(const Field& map);
  void read_rule(const Field& entry);

  void read_forwards(const Field& forwards, const Field& proxies);
  void read_forward(const Field& map);
  void read_proxy(const Field& map);
  // What the two have in common.
  void read_entry_and_exit(const Fields& fields, Forward forward);
  void check_listener(const Field& field, const Forward& forward) const;
  void mark_island(const std::string& node, size_t island);

  std::optional<std::string> read_node_name(const Field& field);  // as `nodes` spells it
  std::optional<std::string> read_node_or_site(const Field& field);
  std::vector<const Node*> nodes_named(const std::string& node_or_site) const;
  NodeFacts& facts_to_fill(std::string_view node);

  Purpose purpose_;
  Network network_;
  std::map<std::string, NodeFacts> facts_;  // by name in lower case
  std::map<PublicKey, Claim> keys_;
  std::multimap<Prefix, Claim> subnets_;
  struct Site {
    std::string name;
    std::vector<size_t> nodes;  // in Network::nodes
    std::optional<std::pair<IpAddress, Claim>> virtual_ip;
  };
  std::map<std::string, Site> sites_;  // by name in lower case
  std::map<IpAddress, Claim> ips_;
  std::map<std::string, size_t> named_segments_;  // in lower case, to their place in Network::segments
  std::set<Ends> unnamed_segments_;               // each sorted
  std::set<std::string> forward_names_;           // in lower case
  std::set<Place> unknown_names_;
  bool segments_known_ = true;  // if not, a missing segment may only follow from an earlier error
};

// Whether two listeners of one host would want the same port.
bool clash(const Endpoint& a, const Endpoint& b);

// Wraps a parser so that it also refuses values outside a range.
template <class Quantity>
auto within(Quantity (*parser)(std::string_view), Quantity least, Quantity most) {
  return [=](std::string_view text) {
    using shortpipe::to_string;
    const Quantity value = parser(text);
    if (value < least || value > most) {
      throw InputError(to_string(value) + " is out of range; give " + to_string(least) + " to " +
                       to_string(most));
    }
    return value;
  };
}

}  // namespace shortpipe::config
