#include "tests/sim/traitor.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/sim/seeds.hpp"

// Random networks in which one transit node is hostile.
namespace shortpipe::sim {
namespace {

constexpr size_t kTraitor = 1;

// A line with the traitor next to the first edge, and some links that pass it or add to it.
std::vector<Link> random_links(std::mt19937_64& random) {
  const size_t nodes = 3 + random() % 3;
  std::vector<Link> links(nodes - 1);
  for (size_t extra = random() % 3; extra > 0; --extra) {
    const size_t from = random() % nodes;
    links.push_back({.ends = {{from, (from + 1 + random() % (nodes - 1)) % nodes}},
                     .name = "extra" + std::to_string(extra)});
  }
  for (Link& link : links) {
    link.rate = 20_mbit;
    link.rtt = 1ms * (link.ends ? 90 : 2 + random() % 8);
    link.transport = random() % 4 == 0 ? Transport::kQuic : Transport::kTcp;
    link.hides_capabilities = random() % 4 == 0;
  }
  return links;
}

// With an odd seed, the traitor hides no frame from the far edge, so every stream must also arrive whole.
class Betrayal {
 public:
  Betrayal(uint64_t seed, EndToEnd end_to_end)
      : random_(seed), network_(random_links(random_), 16_MiB, seed, {}, end_to_end), seed_(seed) {}

  // Returns the promises that were broken.
  std::set<std::string> run() {
    const bool only_tampers = seed_ % 2 == 1;
    {
      Traitor traitor(network_, kTraitor, hosts_,
                      only_tampers ? Traitor::Ways::kTampers : Traitor::Ways::kAnything, seed_);
      traitor.share = 0.3 / static_cast<double>(1 + any(20));
      for (int round = 0; round < 40; ++round) {
        use_network(round);
        for (size_t left = any(4); left > 0; --left) traitor.strike();
        network_.run_for(1ms * any(60));
        if (any(30) == 0) network_.restart(only_tampers ? kTraitor : any(network_.size()), 100ms);
      }
    }
    const auto is_over = [this] { return std::ranges::all_of(connections_, &Connection::over); };
    network_.run_until(is_over, 1s);
    if (only_tampers) network_.idle_until(is_over, 2min);
    return judge(only_tampers);
  }

  uint64_t count(uint64_t tunnel::Counters::* counter) {
    uint64_t sum = 0;
    for (size_t node = 0; node < network_.size(); ++node) sum += network_.counters(node).*counter;
    return sum;
  }

 private:
  size_t any(size_t count) { return random_() % count; }

  void use_network(int round) {
    std::array<size_t, 2> edges{0, network_.size() - 1};
    if (any(2) == 0) std::swap(edges[0], edges[1]);
    hosts_.send(edges[0], hosts_.make(edges[0], edges[1]));
    if (round % 4 != 0) return;
    network_.paths = static_cast<Paths>(any(2) * any(3));
    const uint64_t upload = any(uint64_t{1} << any(19));
    const uint64_t download = any(uint64_t{1} << any(19));
    Connection& connection = network_.connect(upload, download, static_cast<Opening>(any(2)), edges);
    if (!connection.client.closed) connections_.push_back(&connection);
  }

  std::set<std::string> judge(bool must_arrive) {
    std::set<std::string> broken;
    if (network_.stray_dials > 0) broken.insert("a forged OPEN dialled");
    // An edge itself says so when it has no route.
    const auto is_error = [](const Hosts::Packet& packet) {
      const std::optional<tunnel::IpPacket> parsed = tunnel::IpPacket::parse(packet);
      return parsed && parsed->is_icmp_error();
    };
    if (!std::ranges::all_of(hosts_.others, is_error)) broken.insert("a wrong packet arrived");
    for (const Connection* connection : connections_) {
      if (connection->dials > 1) broken.insert("an OPEN dialled twice");
      if (must_arrive && !connection->whole()) broken.insert("a stream did not arrive");
      for (const auto& [reader, writer] :
           {std::pair(connection->client, connection->server), {connection->server, connection->client}}) {
        if (reader.corrupt || reader.received > writer.sent) broken.insert("wrong bytes arrived");
        if (reader.saw_end && reader.received != writer.to_send)
          broken.insert("a short stream looked complete");
      }
    }
    return broken;
  }

  std::mt19937_64 random_;
  Network network_;
  Hosts hosts_{network_};
  uint64_t seed_;
  std::vector<Connection*> connections_;
};

TEST(Chaos, ATraitorGetsNoWrongByteToAnyHost) {
  using tunnel::Counters;
  std::map<std::string_view, uint64_t> totals;
  for (const uint64_t seed : seeds()) {
    Betrayal betrayal(seed, EndToEnd::kRequired);
    EXPECT_EQ(betrayal.run(), std::set<std::string>()) << "seed " << seed;
    for (const tunnel::CounterInfo& counter : tunnel::kCounters)
      totals[counter.name] += betrayal.count(counter.member);
  }
  for (const char* name : {"frames_forged", "frames_replayed", "frames_without_key", "frames_unsealed",
                           "announcements_forged", "paths_shunned", "packets_received", "flows_opened"}) {
    fmt::print("{} {}\n", name, totals.at(name));
    EXPECT_GT(totals.at(name), 0) << name;
  }
}

// The same checks, on edges that do not seal.
TEST(Chaos, CatchesEachKindOfBetrayal) {
  const std::set<std::string> all{"a forged OPEN dialled", "a wrong packet arrived", "wrong bytes arrived",
                                  "a short stream looked complete", "a stream did not arrive"};
  std::set<std::string> broken;
  for (uint64_t seed = 1; seed < 100 && !std::ranges::includes(broken, all); ++seed)
    broken.merge(Betrayal(seed, EndToEnd::kOff).run());
  for (const std::string& promise : all) EXPECT_TRUE(broken.contains(promise)) << promise;
}

}  // namespace
}  // namespace shortpipe::sim
