#pragma once

#include <set>

#include "tests/sim/program.hpp"
#include "tests/sim/wire.hpp"

// A network of real nodes in memory, on a clock that moves a millisecond at a time.
namespace shortpipe::sim {

std::string name_of(size_t node);
PrivateKey key_of(size_t node, int version = 0);
// With that node's key. The state must begin with a capability record.
void sign(tunnel::NodeState& state, size_t node);
Chain chain_of(std::initializer_list<size_t> nodes);

class Network {
 public:
  // The network file, apart from the links' own settings. A node takes it on when it starts or reloads.
  struct File {
    std::vector<Chain> chains;
    std::vector<TrafficClass> classes;
    std::set<size_t> omitted_links;
    std::vector<Rule> rules;  // with any, node N has the subnet 10.0.N.0/24
    EndToEnd end_to_end = EndToEnd::kPreferred;
    std::set<size_t> site;  // these form the site "site", and share its first node's subnet
    bool masquerades = false;
    std::map<size_t, std::vector<int>> keys;  // the versions of a node's key that it lists; by default, 0
  };

  explicit Network(std::vector<Link> links, Bytes memory = 512_MiB, uint64_t seed = 1, Mischief mischief = {},
                   EndToEnd end_to_end = EndToEnd::kPreferred);
  ~Network();

  size_t size() const { return nodes_.size(); }
  size_t links() const { return links_.size(); }
  Link& link(size_t index) { return links_[index].link; }
  tunnel::Node& node(size_t index) { return *nodes_[index]; }
  const tunnel::Counters& counters(size_t index) { return node(index).counters(); }
  uint64_t memory_used(size_t index) { return node(index).memory().used(); }
  Time now() const { return world_.now; }
  std::mt19937_64& random() { return world_.random; }
  Mischief& mischief() { return world_.mischief; }
  uint64_t flooded_bytes() const { return world_.flooded_bytes; }
  uint64_t routed_bytes() const { return world_.routed_bytes; }
  // By the link's first end.
  uint64_t sent_on(size_t link, size_t lane) { return links_[link].lanes.at(lane)[0]->measure().sent_bytes; }

  bool has_lane(size_t link, size_t lane) const { return links_[link].lanes.contains(lane); }
  tunnel::SegmentId id_of(size_t link) const { return links_[link].id; }
  tunnel::SegmentSnapshot segment(size_t index, size_t end) {
    return node(link(index).ends->at(end)).snapshot(id_of(index)).value();
  }
  bool reaches(size_t from, size_t to) {
    return node(from).route_to(tunnel::node_id(name_of(to))).has_value();
  }

  // From the first node to the last, unless told otherwise. A node of the site stands for the site.
  Connection& connect(uint64_t upload, uint64_t download, Opening opening = Opening::kConfirmed,
                      std::optional<std::array<size_t, 2>> edges = std::nullopt);
  // The links under the first of a node's flows.
  std::vector<size_t> links_in_use(size_t index = 0);

  void run_for(Duration time);
  // Returns how long it took, or `limit`.
  Duration run_until(const std::function<bool()>& done, Duration limit);
  // The same, in long strides that delay every frame. It suits waiting for time-outs.
  void idle_until(const std::function<bool()>& done, Duration limit);

  // What the lane holds is lost. It is dialled again a little later.
  void break_lane(size_t link, size_t lane);
  // From now on, what its first end sends is acknowledged and never arrives.
  void swallow_lane(size_t link, size_t lane) { links_[link].lanes.at(lane)[0]->swallow(); }
  void take_down(size_t link, Duration time);
  void restart(size_t node, Duration down_for = 300ms);
  // To a new process, which has the file as it now is. Returns the parcel.
  std::vector<uint8_t> hand_over(size_t node, Duration dial_time = 0s);
  // The same, from the parcel of another process.
  void take_over(size_t node, ByteView parcel, Duration dial_time = 0s);
  void reload(size_t node);
  void reload_all();

  File file;
  std::vector<size_t> dials_by_node;
  std::map<size_t, int> key_files;  // the version that a node takes on with the file
  size_t stray_dials = 0;           // that no connection asked for
  // Of the connections that start from now on.
  uint8_t client_host = 0;
  Paths paths = Paths::kBest;
  std::optional<Chain> chain;
  std::string traffic_class = TrafficClass::kDefault;
  std::function<void(ByteView)> on_packet;  // that a node gives to its host
  size_t last_delivered_by = 0;

 private:
  class Machine;
  struct LinkState {
    Link link;
    tunnel::SegmentId id{};
    std::array<Time, 2> busy_until;
    Time redial_at;
    std::array<bool, 2> is_in_file{};  // of each end
    std::map<size_t, std::array<std::unique_ptr<Wire>, 2>> lanes;
  };

  void step(Duration stride);
  tunnel::Settings with_file(tunnel::Settings settings) const;
  void note_file(size_t node);
  void start_node(size_t index, std::span<const tunnel::Record> parcel = {});
  void dial_lanes(LinkState& state);
  std::optional<Wire::End> end_of(const LinkState& state, size_t end);

  Bytes memory_;
  Wire::World world_;
  std::deque<Connection> connections_;
  std::list<ProgramLeg*> legs_;
  std::vector<std::unique_ptr<Machine>> machines_;
  std::vector<std::unique_ptr<tunnel::Node>> nodes_;
  std::deque<LinkState> links_;
};

}  // namespace shortpipe::sim
