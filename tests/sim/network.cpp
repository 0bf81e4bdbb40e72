#include "tests/sim/network.hpp"

#include <gtest/gtest.h>

#include "tunnel/wire/codec.hpp"

namespace shortpipe::sim {

using namespace tunnel;

constexpr Duration kStep = 1ms;
constexpr size_t kPacketSize = 1448;

static std::string name_of(size_t index) { return "node" + std::to_string(index); }

// Its period is prime, so bytes that are moved by any usual amount do not match.
static ByteView pattern_at(uint64_t offset) {
  constexpr size_t kPeriod = 65521;
  static const std::vector<uint8_t> pattern = [] {
    std::vector<uint8_t> bytes(kPeriod);
    std::ranges::generate(bytes, std::minstd_rand());
    return bytes;
  }();
  return ByteView(pattern).subspan(offset % kPeriod);
}

// One direction of a lane.
class Network::Wire final : public Lane {
 public:
  Wire(Network& network, size_t link, size_t from, size_t to)
      : network_(network),
        link_(network.links_[link]),
        busy_until_(network.busy_until_[link][from > to ? 1 : 0]),
        sender_(network.segment(from, to)),
        receiver_(network.node(to)),
        receiving_(network.segment(to, from)),
        decoder_(receiver_.context().memory) {}
  ~Wire() override { sender_.detach(*this); }

  bool aborted = false;

  void attach(uint8_t lane) {
    EXPECT_EQ(sender_.attach(*this, *decode<Hello>(receiving_.hello(lane).body)), std::nullopt);
  }

  void deliver() {
    for (; !in_flight_.empty() && in_flight_.front().first <= network_.now_; in_flight_.pop_front()) {
      ByteView bytes = in_flight_.front().second;
      counters_.delivered_packets += packets_in(bytes.size());
      EXPECT_TRUE(receiver_.receive(receiving_, decoder_.next(bytes).value()));
    }
  }

  bool has_room() const override { return !aborted && sent_until_ < network_.now_ + 2 * kStep; }

  void send(const Frame& frame) override {
    std::vector<uint8_t> bytes;
    encode_header(frame, bytes);
    bytes.insert(bytes.end(), frame.body.view().begin(), frame.body.view().end());
    const uint64_t packets = packets_in(bytes.size());
    const uint64_t lost = std::binomial_distribution<uint64_t>(packets, link_.loss)(network_.random_);
    counters_.sent_bytes += bytes.size() + bytes.size() / packets * lost;
    counters_.sent_packets += packets + lost;
    counters_.retransmitted_packets += lost;
    sent_until_ = busy_until_ =
        std::max(busy_until_, network_.now_) +
        scaled(1s, static_cast<double>(8 * bytes.size()) / link_.rate.bits_per_second);
    in_flight_.emplace_back(sent_until_ + link_.rtt / 2 + (lost > 0 ? link_.rtt : 0s), std::move(bytes));
  }

  LaneCounters measure() const override {
    LaneCounters counters = counters_;
    counters.rtt = link_.rtt;
    return counters;
  }
  void flush() override {}
  void restart_congestion_control() override {}
  void apply(const LaneSettings& /*settings*/) override {}
  void abort(const std::string& /*reason*/) override { aborted = true; }

 private:
  static uint64_t packets_in(size_t bytes) { return (bytes + kPacketSize - 1) / kPacketSize; }

  Network& network_;
  const Link& link_;
  Time& busy_until_;
  Segment& sender_;
  Node& receiver_;
  Segment& receiving_;
  FrameDecoder decoder_;
  std::deque<std::pair<Time, std::vector<uint8_t>>> in_flight_;
  Time sent_until_;
  LaneCounters counters_;
};

class Network::ProgramLeg final : public Leg {
 public:
  ProgramLeg(Network& network, Program& program, bool connected)
      : legs_(network.legs_),
        place_(legs_.insert(legs_.end(), this)),
        program_(program),
        connected_(connected) {}
  ~ProgramLeg() override {
    program_.was_reset = !std::exchange(program_.closed, true);
    legs_.erase(place_);
  }

  void step() {
    appetite_ = program_.read_rate ? (*program_.read_rate * kStep).count : UINT64_MAX;
    supply_ = program_.write_size;
    on_ready();
  }

  bool connected() const override { return connected_; }
  std::optional<Cause> failure() const override {
    return program_.aborts ? std::optional(Cause::kAborted) : std::nullopt;
  }
  void admit() override { connected_ = true; }

  bool readable() const override { return true; }

  Read read(std::span<const Space> pieces) override {
    if (program_.sent == program_.to_send) return {.end = End::kFinished};
    if (program_.aborts) return {.end = End::kAborted};
    const uint64_t before = program_.sent;
    for (Space rest : pieces) {
      while (const size_t size = std::min({rest.size(), pattern_at(program_.sent).size(),
                                           program_.to_send - program_.sent, supply_})) {
        supply_ -= size;
        std::copy_n(pattern_at(program_.sent).data(), size, rest.data());
        program_.sent += size;
        rest = rest.subspan(size);
      }
    }
    return {program_.sent - before};
  }

  size_t write(std::span<const ByteView> pieces) override {
    const uint64_t before = program_.received;
    for (ByteView rest : pieces) {
      while (const size_t size = std::min({rest.size(), pattern_at(program_.received).size(), appetite_})) {
        program_.corrupt |=
            !std::equal(rest.data(), rest.data() + size, pattern_at(program_.received).data());
        program_.received += size;
        appetite_ -= size;
        rest = rest.subspan(size);
      }
    }
    return program_.received - before;
  }

  void finish_writing() override { program_.saw_end = true; }
  size_t unacknowledged() const override { return 0; }
  void close() override { program_.closed = true; }

 private:
  std::list<ProgramLeg*>& legs_;
  std::list<ProgramLeg*>::iterator place_;
  Program& program_;
  bool connected_;
  uint64_t appetite_ = 0;
  uint64_t supply_ = 0;
};

// Connections are forwards, and their number stands in the source port.
class Network::Machine final : public Host {
 public:
  explicit Machine(Network& network) : network_(network) {}

  std::unique_ptr<Leg> dial(const Open& request, NodeId /*origin*/) override {
    Connection& connection = network_.connections_.at(request.source.port);
    ++connection.dials;
    return std::make_unique<ProgramLeg>(network_, connection.server, true);
  }
  std::unique_ptr<Leg> hold(const IpPacket& /*syn*/) override { return nullptr; }
  void deliver(ByteView /*packet*/) override {}

 private:
  Network& network_;
};

Network::Network(std::vector<Link> links, Bytes memory, uint64_t seed)
    : links_(std::move(links)),
      memory_(memory),
      random_(seed),
      machine_(std::make_unique<Machine>(*this)),
      nodes_(links_.size() + 1),
      busy_until_(links_.size()),
      redial_at_(links_.size()) {
  for (size_t index = 0; index < nodes_.size(); ++index) start_node(index);
  run_for(3s);
}

Network::~Network() = default;

void Network::start_node(size_t index) {
  Settings settings{.self = name_of(index),
                    .incarnation = random_(),
                    .started = static_cast<uint64_t>(now_.time_since_epoch().count()),
                    .abilities = {{"bbr", "cubic"}, true},
                    .memory = memory_};
  for (size_t node = 0; node < nodes_.size(); ++node) {
    settings.nodes.push_back({name_of(node)});
    if (node > 0) settings.segments.push_back({{name_of(node - 1), name_of(node)}});
  }
  nodes_[index] = std::make_unique<Node>(std::move(settings), *machine_, now_);
}

Segment& Network::segment(size_t from, size_t to) {
  return node(from).mesh().segments().at(segment_id(name_of(from), name_of(to)));
}

Connection& Network::connect(uint64_t upload, uint64_t download, Opening opening) {
  const Open request{.source = {.port = static_cast<uint16_t>(connections_.size())}, .forward = "sim"};
  Connection& connection = connections_.emplace_back(Connection{{.to_send = upload}, {.to_send = download}});
  node(0).flows().open(std::make_unique<ProgramLeg>(*this, connection.client, false),
                       node_id(name_of(links_.size())), request, opening, nullptr);
  return connection;
}

void Network::break_lane(size_t link, size_t lane) {
  lanes_.erase({link, lane});
  redial_at_[link] = std::max(redial_at_[link], now_ + 100ms + 3 * links_[link].rtt);
}

void Network::take_down(size_t link, Duration time) {
  std::erase_if(lanes_, [&](const auto& lane) { return lane.first.first == link; });
  redial_at_[link] = now_ + time;
}

void Network::restart(size_t node) {
  if (node > 0) take_down(node - 1, 300ms);
  if (node < links_.size()) take_down(node, 300ms);
  start_node(node);
}

void Network::dial_lanes(size_t link) {
  const unsigned bulk_lanes = segment(link, link + 1).bulk_lanes_wanted();
  for (unsigned lane = 0; lane <= bulk_lanes; ++lane) {
    auto& wires = lanes_[{link, lane}];
    if (wires[0] && !wires[0]->aborted && !wires[1]->aborted) continue;
    wires = {std::make_unique<Wire>(*this, link, link, link + 1),
             std::make_unique<Wire>(*this, link, link + 1, link)};
    for (const auto& wire : wires) wire->attach(static_cast<uint8_t>(lane));
  }
}

void Network::step() {
  now_ += kStep;
  for (const auto& node : nodes_) node->set_time(now_);
  for (size_t link = 0; link < links_.size(); ++link) {
    if (now_ >= redial_at_[link]) dial_lanes(link);
  }
  for (const auto& [place, wires] : lanes_) {
    for (const auto& wire : wires) wire->deliver();
  }
  for (ProgramLeg* leg : legs_) leg->step();
  for (const auto& node : nodes_) {
    do node->advance();
    while (node->deadline() <= now_);
  }
}

void Network::run_for(Duration time) {
  run_until([] { return false; }, time);
}

Duration Network::run_until(const std::function<bool()>& done, Duration limit) {
  const Time start = now_;
  while (now_ - start < limit && !done()) step();
  return now_ - start;
}

}  // namespace shortpipe::sim
