#include "tunnel/node/node.hpp"

#include <fuzzer/FuzzedDataProvider.h>

#include <deque>

#include "tests/fuzz/fuzz.hpp"
#include "tests/sim/program.hpp"
#include "tunnel/node/configuration.hpp"
#include "tunnel/wire/batch.hpp"
#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/seal.hpp"
#include "tunnel/wire/state_signature.hpp"

// Node b, between a and c, whose neighbours and hosts do whatever the input says. The input chooses among
// plausible values too, or nearly every frame would fail the first check.
namespace shortpipe {
namespace {

using namespace tunnel;

constexpr std::array kNames{"a", "c", "b"};
constexpr uint64_t kIncarnation = 1;

const crypto::Signer& signer_of_a() {
  static const crypto::Signer signer(PrivateKey{{1}});
  return signer;
}

class Sink final : public Lane {
 public:
  Transport transport() const override { return Transport::kTcp; }
  bool has_room() const override { return open; }
  void send(const Frame& frame) override {
    require(frame.body.size() <= kMaxFrameBody, "a neighbour can decode every frame that it is sent");
  }
  void flush() override {}
  LaneCounters measure() const override { return {}; }
  void apply(const LaneSettings& /*settings*/) override {}
  void restart_congestion_control() override {}
  void abort(const std::string& /*reason*/) override {}

  bool open = true;
};

class Rig final : Host {
 public:
  explicit Rig(ByteView input) : input_(input.data(), input.size()) {
    for (const size_t side : {0, 1}) {
      attach(side);
      receive(side, {.type = FrameType::kState, .body = perhaps_signed(state_of(side))});
    }
  }

  void run() {
    while (input_.remaining_bytes() > 0) {
      act(input_.ConsumeBool() ? 1 : 0);
      for (sim::ProgramLeg* leg : legs_) leg->step();
      node_.advance();
    }
  }

 private:
  static Settings settings() {
    return {.self = "b",
            .incarnation = kIncarnation,
            .nodes = {{"a", {*Prefix::parse("0.0.0.0/2")}, false, {}, {signer_of_a().public_key()}, true},
                      {"b", {*Prefix::parse("64.0.0.0/2")}},
                      {"c", {*Prefix::parse("::/1")}}},
            .segments = {{{"a", "b"}}, {{"b", "c"}, {.rate = 1_mbit}}},
            .classes = {{"slow", 7, {.share = 0.1}, Portion{.share = 0.5}}},
            .rules = {{.match = {.ports = {{1, 100}}, .from_nodes = {"a"}}, .mode = Mode::kReject}},
            .abilities = {{"cubic", "bbr"}, true},
            .memory = 256_KiB};
  }
  static SegmentId id_of(size_t side) { return segment_id("b", kNames.at(side)); }
  static NodeState state_of(size_t side) {
    NodeState state{node_id(kNames.at(side)), kIncarnation, 1, 1, {{id_of(side), node_id("b"), true}}};
    if (side == 0)
      state.segments.insert(state.segments.begin(), capability_record(state.node, kBonds | kSigns | kSeals));
    return state;
  }

  std::unique_ptr<Leg> new_leg(bool connected) {
    sim::Program& program =
        programs_.emplace_back(sim::Program{.to_send = input_.ConsumeIntegral<uint16_t>()});
    return std::make_unique<sim::ProgramLeg>(legs_, program, connected);
  }
  std::unique_ptr<Leg> dial(const Open& /*request*/, NodeId /*origin*/) override { return new_leg(false); }
  std::unique_ptr<Leg> hold(const IpPacket& /*syn*/) override { return new_leg(false); }
  void deliver(ByteView /*packet*/) override {}

  MemoryBudget& memory() { return node_.memory(); }
  void attach(size_t side) {
    // Only a floods in batches.
    node_.attach(
        id_of(side), lanes_.at(side),
        {.segment = id_of(side), .incarnation = 1, .capabilities = side == 0 ? kFloodsInBatches : 0U});
  }
  void receive(size_t side, Frame frame) {
    if (!node_.receive(id_of(side), std::move(frame))) node_.detach(id_of(side), lanes_.at(side));
  }

  void act(size_t side) {
    switch (input_.ConsumeIntegralInRange(0, 9)) {
      case 0:
        return node_.set_time(node_.now() + 1ms * input_.ConsumeIntegral<uint16_t>());
      case 1:
        return attach(side);
      case 2:
        lanes_.at(side).open = !lanes_.at(side).open;
        return;
      case 3:
        return node_.open(new_leg(false), node_id(kNames.at(side)), {.paths = any_paths()}, Opening::kEarly,
                          nullptr);
      case 4:
        return node_.receive_from_host(any_bytes());
      case 5:
        if (!programs_.empty()) programs_.back().aborts = true;
        return;
      default:
        if (node_.snapshot(id_of(side))->up())
          receive(side, input_.ConsumeIntegralInRange(0, 7) == 0 ? any_batch(side) : any_frame(side));
    }
  }

  std::vector<uint8_t> any_bytes() { return input_.ConsumeBytes<uint8_t>(input_.ConsumeIntegral<uint8_t>()); }
  Paths any_paths() { return Paths{input_.ConsumeIntegralInRange<uint8_t>(0, 2)}; }
  uint64_t any_number() {
    return input_.ConsumeBool() ? input_.ConsumeIntegral<uint64_t>() : input_.ConsumeIntegral<uint8_t>();
  }

  Frame any_frame(size_t side) {
    Frame frame{.type = FrameType{input_.ConsumeIntegralInRange<uint8_t>(0, 31)},
                .flags = input_.ConsumeIntegral<uint8_t>(),
                .flow = {node_id(input_.PickValueInArray(kNames)), kIncarnation, any_number()},
                .position = any_number(),
                .account = {class_id(input_.ConsumeBool() ? "slow" : "default"), HostId(any_number() % 4)}};
    const auto hops = input_.ConsumeIntegralInRange<uint8_t>(0, 3);
    while (frame.route.size() < hops) frame.route.push_back(id_of(input_.ConsumeIntegralInRange(0, 2)));
    if (hops > 0) frame.hop = input_.ConsumeIntegralInRange<uint8_t>(0, hops - 1);
    if (input_.ConsumeBool()) {
      frame.body = Slice(any_bytes(), memory());
    } else if (frame.type == FrameType::kState) {
      frame.body = perhaps_signed(any_state(side));
    } else if (frame.type == FrameType::kKeying) {
      frame.body = any_keying(frame);
    } else if (frame.type == FrameType::kComplaint) {
      frame.body = encode(Complaint{frame.route, true, input_.ConsumeBool()}, memory());
    } else if (frame.type == FrameType::kArrived) {
      frame.body = encode(Arrived{Bytes{any_number()}, {{any_number(), any_number()}}}, memory());
    } else {
      frame.body = encode(
          Open{kIncarnation, Bytes{any_number()}, {}, {}, "forward", 0, any_paths(), input_.ConsumeBool()},
          memory());
    }
    return frame;
  }

  Slice perhaps_signed(NodeState state) {
    if (state.node == node_id("a") && input_.ConsumeBool()) {
      const Slice body = encode(state, memory());
      state.segments[0].congestion =
          sign_state(StateUpdate::from_state_body(body.view()).value(), signer_of_a());
    }
    return encode(state, memory());
  }

  // Signed, so that what it says reaches TLS.
  Slice any_keying(const Frame& frame) {
    const std::vector<uint8_t> payload = any_bytes();
    const Keying step{Keying::Step{input_.ConsumeIntegralInRange<uint8_t>(0, 5)},
                      node_id(input_.PickValueInArray(kNames)), kIncarnation, SessionId{1}, payload};
    return sign_keying(frame, step, signer_of_a(), memory());
  }

  Frame any_batch(size_t side) {
    std::vector<uint8_t> batch;
    Writer write(batch);
    BatchHeader{input_.ConsumeBool(),
                input_.ConsumeBool(),
                {{node_id(input_.PickValueInArray(kNames)), any_number()}}}
        .fields(write);
    const Slice state = perhaps_signed(any_state(input_.ConsumeIntegralInRange(0, 2)));
    StateUpdate update = StateUpdate::from_state_body(state.view()).value();
    update.base = any_number();
    update.fields(write);
    if (input_.ConsumeBool()) std::ranges::copy(any_bytes(), std::back_inserter(batch));
    BatchCutter& cutter = cutters_.at(side);
    if (cutter.empty()) cutter.start(batch);
    return cutter.take(1 + input_.ConsumeIntegral<uint8_t>(), memory());
  }

  NodeState any_state(size_t side) {
    NodeState state = state_of(side);
    state.sequence = any_number();
    SegmentState& out = state.segments.back();
    out.up = input_.ConsumeBool();
    out.silent = input_.ConsumeBool();
    out.breaks = input_.ConsumeIntegral<uint8_t>();
    out.min_rtt = out.transit_time = Duration(input_.ConsumeIntegral<uint32_t>());
    out.capacity = out.speed = Rate{static_cast<double>(any_number() >> 1)};
    return state;
  }

  FuzzedDataProvider input_;
  std::deque<sim::Program> programs_;
  std::list<sim::ProgramLeg*> legs_;
  std::array<Sink, 2> lanes_;
  std::array<BatchCutter, 2> cutters_;
  Node node_{Configuration(settings()), *this, Time(1h)};
};

}  // namespace

void fuzz(ByteView input) { Rig(input).run(); }

}  // namespace shortpipe
