#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/sim/network.hpp"
#include "tests/sim/seeds.hpp"

// Random networks under random faults.
namespace shortpipe::sim {
namespace {

constexpr Bytes kMemory = 16_MiB;
constexpr int kRounds = 30;

// A tree, and some more links for rings and second uplinks.
std::vector<Link> random_links(std::mt19937_64& random, bool for_bonds) {
  const size_t nodes = 2 + random() % 6;
  std::vector<Link> links;
  for (size_t node = 1; node < nodes; ++node) links.push_back({.ends = {{random() % node, node}}});
  for (size_t extra = random() % 5 + (for_bonds ? nodes : 0); extra > 0; --extra) {
    const size_t from = random() % nodes;
    links.push_back({.ends = {{from, (from + 1 + random() % (nodes - 1)) % nodes}},
                     .name = "extra" + std::to_string(extra),
                     .standby = random() % 4 == 0});
  }
  for (Link& link : links) {
    link.rate = 10_mbit * static_cast<double>(1 + random() % 5);
    link.rtt = 1ms * (2 + random() % 80);
    link.loss = 0.04 * static_cast<double>(random() % 3);
    link.hides_capabilities = random() % 4 == 0;
    if (random() % 4 == 0) link.shaped_to = link.rate * 0.9;
    link.metered = for_bonds && !link.standby && random() % 8 == 0;
    link.transport = static_cast<Transport>(std::min<uint64_t>(random() % 6, 3));
    link.hides_capabilities = random() % 4 == 0;
  }
  return links;
}

// One run. With an odd seed, neither an edge nor a program fails, so every stream must arrive whole.
class Chaos {
 public:
  explicit Chaos(uint64_t seed, bool bonds = false, bool hands_over = false)
      : random_(seed),
        network_(random_links(random_, bonds), kMemory, seed),
        spares_edges_(seed % 2 == 1),
        bonds_(bonds),
        hands_over_(hands_over) {
    if (seed % 3 == 0) network_.mischief() = {.repeats = 0.02, .delays = 0.02};
  }

  Network& network() { return network_; }

  // Returns the promises that were broken.
  std::set<std::string> run() {
    for (int round = 0; round < kRounds; ++round) {
      connect();
      const Duration pause = 1ms * (random_() % (random_() % 10 == 0 ? 2000 : 150));
      network_.run_until([this] { return is_over_budget(); }, pause);
      if (random_() % 3 == 0) disturb();
      if (hands_over_ && any(3) == 0) hand_over();
    }
    heal();
    network_.run_until(
        [this] {
          return std::ranges::all_of(
              connections_, [](const Connection* each) { return each->dials > 0 || each->client.closed; });
        },
        tunnel::kWaitForPath + 1s);
    network_.run_until([this] { return is_over_budget() || is_drained(); }, 5s);
    network_.idle_until([this] { return is_drained(); }, 3min);
    if (!is_drained()) broken_.insert("state is left over");
    for (const Connection* connection : connections_) judge(*connection);
    if (spares_edges_ &&
        refused_ != network_.counters(0).flows_refused + network_.counters(network_.size() - 1).flows_refused)
      broken_.insert("a refusal was not counted");
    return broken_;
  }

 private:
  size_t any(size_t count) { return random_() % count; }
  bool is_edge(size_t node) const { return node == 0 || node + 1 == network_.size(); }

  void connect() {
    const auto size = [&] { return any(uint64_t{1} << any(21)); };
    const uint64_t upload = size();
    const uint64_t download = size();
    const Opening opening = any(2) == 0 ? Opening::kEarly : Opening::kConfirmed;
    std::array<size_t, 2> edges{0, network_.size() - 1};
    if (any(2) == 0) std::swap(edges[0], edges[1]);
    if (bonds_) network_.paths = any(3) != 0 ? Paths::kBond : static_cast<Paths>(any(3));
    Connection& connection = network_.connect(upload, download, opening, edges);
    if (any(4) == 0) connection.server.write_size = 1 + download / 3000;
    connections_.push_back(&connection);
  }

  void disturb() {
    const size_t link = any(network_.links());
    const size_t node = any(network_.size());
    const bool may_stop = !spares_edges_ || !is_edge(node);
    switch (any(11)) {
      case 0:
        return network_.break_lane(link, any(3) == 0 ? kQuicLane : any(2));
      case 1:
        return network_.take_down(link, 1ms * any(3000));
      case 2:
        network_.link(link).black_hole = {any(3) != 0, any(3) != 0};
        return;
      case 3:
        for (size_t each = 0; each < network_.links(); ++each) network_.link(each).black_hole = {};
        return;
      case 4:
        if (may_stop) network_.restart(node, 1ms * any(2000));
        return;
      case 5:
        if (may_stop) network_.node(node).leave();
        return;
      case 6:
        return change_file(link);
      case 7:
        return network_.reload(node);
      case 8:
        network_.link(link).blocks_udp = !network_.link(link).blocks_udp;
        return;
      case 9:
        network_.link(link).transport = static_cast<Transport>(any(3));
        return network_.reload(network_.link(link).ends->at(any(2)));
      default:
        if (spares_edges_ || connections_.empty()) return;
        (any(2) == 0 ? connections_.back()->client : connections_.back()->server).aborts = true;
    }
  }

  void hand_over() {
    const size_t node = any(3) == 0 ? any(network_.size()) : any(2) * (network_.size() - 1);
    if (!network_.node(node).is_leaving()) network_.hand_over(node, 1ms * any(400));
  }

  // Only some nodes get the new version.
  void change_file(size_t link) {
    Network::File& file = network_.file;
    if (file.omitted_links.erase(link) == 0) file.omitted_links.insert(link);
    const size_t last = network_.size() - 1;
    file.chains = {last > 1 ? chain_of({0, 1 + any(last - 1), last}) : chain_of({0, last})};
    for (size_t node = 0; node <= last; ++node) {
      if (any(2) == 0) network_.reload(node);
    }
  }

  // Where streams may be reset anyway, the faults sometimes stay for good.
  void heal() {
    if (!spares_edges_ && any(3) == 0) return;
    network_.file.omitted_links.clear();
    for (size_t link = 0; link < network_.links(); ++link) network_.link(link).black_hole = {};
    for (size_t node = 0; node < network_.size(); ++node) network_.reload(node);
  }

  bool is_over_budget() {
    for (size_t node = 0; node < network_.size(); ++node) {
      if (network_.memory_used(node) > kMemory.count + kRounds * tunnel::kFlowReserve)
        return broken_.insert("memory passed its budget").second;
    }
    return false;
  }

  bool is_drained() {
    for (size_t node = 0; node < network_.size(); ++node) {
      if (network_.node(node).snapshot().flows > 0 || network_.memory_used(node) > 0) return false;
    }
    return true;
  }

  void judge(const Connection& connection) {
    if (connection.dials > 1) broken_.insert("an OPEN dialled twice");
    // It may have waited for a route in vain.
    const bool was_refused =
        connection.client.was_reset && connection.dials == 0 && connection.client.sent == 0;
    refused_ += was_refused ? 1 : 0;
    if (spares_edges_ && !connection.whole() && !was_refused) broken_.insert("a stream did not arrive");
    if (!connection.over()) broken_.insert("a connection hangs");
    for (const auto& [reader, writer] :
         {std::pair(connection.client, connection.server), {connection.server, connection.client}}) {
      if (reader.corrupt) broken_.insert("wrong bytes arrived");
      if (reader.saw_end && reader.received != writer.to_send)
        broken_.insert("a short stream looked complete");
      if (!reader.saw_end && reader.closed && !reader.was_reset)
        broken_.insert("a short stream was not reset");
    }
  }

  std::mt19937_64 random_;
  Network network_;
  bool spares_edges_;
  bool bonds_;
  bool hands_over_;
  std::vector<Connection*> connections_;
  std::set<std::string> broken_;
  uint64_t refused_ = 0;
};

TEST(Chaos, EveryStreamArrivesWholeOrIsReset) {
  uint64_t moved = 0;
  for (const uint64_t seed : seeds()) {
    Chaos chaos(seed);
    EXPECT_EQ(chaos.run(), std::set<std::string>()) << "seed " << seed;
    moved += chaos.network().counters(0).flows_moved;
  }
  fmt::print("{} seeds; the first node moved {} flows\n", seeds().size(), moved);
}

TEST(Chaos, SoDoesEveryBondedOrDuplicatedStream) {
  uint64_t rescued = 0;
  for (const uint64_t seed : seeds(2)) {
    Chaos chaos(seed, true);
    EXPECT_EQ(chaos.run(), std::set<std::string>()) << "seed " << seed;
    rescued += chaos.network().counters(0).rescued_bytes;
  }
  EXPECT_GT(rescued, 0);
}

TEST(Chaos, SoDoesEveryStreamWhoseEdgesHandOver) {
  uint64_t handovers = 0;
  for (const uint64_t seed : seeds(2)) {
    Chaos chaos(seed, seed % 4 < 2, true);
    EXPECT_EQ(chaos.run(), std::set<std::string>()) << "seed " << seed;
    handovers += chaos.network().counters(0).handovers;
  }
  EXPECT_GT(handovers, 0);
}

// In these, a flow's last frame is lost on a route that the other edge has left.
TEST(Chaos, BothEdgesLearnOfAFlowsEnd) {
  for (const uint64_t seed : {2661, 3894})
    EXPECT_EQ(Chaos(seed).run(), std::set<std::string>()) << "seed " << seed;
}

// The same checks, on nodes whose data leaves the first edge once and never again.
TEST(Chaos, CatchesABrokenResend) {
  std::set<std::string> broken;
  for (uint64_t seed = 1; seed < 40 && broken.empty(); seed += 2) {
    Chaos chaos(seed);
    std::set<std::tuple<tunnel::FlowId, tunnel::SegmentId, uint64_t>> sent;
    chaos.network().mischief().swallows = [&](const tunnel::Frame& frame) {
      return frame.type == tunnel::FrameType::kData && frame.hop == 0 &&
             !sent.emplace(frame.flow, frame.route[0], frame.position).second;
    };
    broken = chaos.run();
  }
  EXPECT_TRUE(broken.contains("a stream did not arrive"));
}

}  // namespace
}  // namespace shortpipe::sim
