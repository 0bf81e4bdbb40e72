#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <random>

#include "tunnel/limits.hpp"
#include "tunnel/mesh/state_store.hpp"
#include "tunnel/wire/batch.hpp"
#include "tunnel/wire/codec.hpp"

namespace shortpipe::tunnel {
namespace {

using Outcome = StateStore::Outcome;
using Bytestring = std::vector<uint8_t>;

constexpr NodeId kNode{1};

struct Store {
  Bytestring body() const { return states.changes_since(kNode, 0).to_state_body(); }
  Outcome catch_up_with(const Store& other) {
    return states.take(other.states.changes_since(kNode, states.sequence_of(kNode)));
  }

  Topology topology;
  Keyring keyring{Settings()};
  StateStore states{NodeId(), topology, keyring};
};

class Flood : public testing::Test {
 protected:
  // As a later release would write it, with more fields in each segment and at the end.
  Outcome announce(const std::map<uint32_t, uint32_t>& breaks_by_segment, bool is_whole = false) {
    std::vector<Bytestring> records;
    for (const auto& [id, breaks] : breaks_by_segment) {
      Writer write(records.emplace_back());
      SegmentState{.id = SegmentId{id}, .breaks = breaks, .peer_key = KeyHint::kNone}.fields(write);
      write(uint32_t{0xfeed}, id, ByteView(padding));
    }
    Bytestring tail;
    Writer{tail}(false, uint64_t{7}, uint32_t{0xbeef});
    const uint64_t before = origin.states.sequence_of(kNode);
    const StateUpdate update{
        is_whole ? 0 : before, kNode, 2, 3, before + 1, {records.begin(), records.end()}, tail};
    if (is_whole) whole_body = update.to_state_body();
    return origin.states.take(update);
  }

  MemoryBudget memory{16_MiB};
  Store origin;
  Bytestring whole_body;
  Bytestring padding;
};

TEST_F(Flood, PassesOnFieldsThatItDoesNotKnow) {
  announce({{1, 0}, {2, 0}}, true);
  Store next;
  EXPECT_EQ(next.states.take(StateUpdate::from_state_body(whole_body).value()), Outcome::kNews);
  EXPECT_EQ(next.body(), whole_body);
}

TEST_F(Flood, SendsOnlyWhatChangedAndOnlyOnTopOfWhatItFollows) {
  announce({{1, 0}, {2, 0}, {3, 0}}, true);
  Store behind;
  behind.catch_up_with(origin);
  announce({{1, 1}});
  announce({{2, 1}});
  EXPECT_EQ(origin.states.changes_since(kNode, 2).segments.size(), 1);
  EXPECT_EQ(behind.states.take(origin.states.changes_since(kNode, 2)), Outcome::kLacksBase);
  EXPECT_EQ(behind.catch_up_with(origin), Outcome::kNews);
  EXPECT_EQ(behind.topology.find(kNode, SegmentId{1})->breaks, 1);
  EXPECT_EQ(behind.catch_up_with(origin), Outcome::kOld);
}

// A value may change and change back within the versions that a node skips.
TEST_F(Flood, EveryNodeHoldsAVersionThatTheOriginHadWhateverItSkipped) {
  std::mt19937 random(1);
  std::array<Store, 4> others;
  std::map<uint64_t, Bytestring> versions;
  for (int step = 0; step < 5000; ++step) {
    announce({{1 + random() % 4, random() % 2}}, step % 100 == 0);
    versions[origin.states.sequence_of(kNode)] = origin.body();
    Store& to = others.at(random() % 4);
    const Store& from = random() % 3 == 0 ? origin : others.at(random() % 4);
    if (from.states.sequence_of(kNode) <= to.states.sequence_of(kNode)) continue;
    ASSERT_EQ(to.catch_up_with(from), Outcome::kNews);
    ASSERT_EQ(to.body(), versions.at(to.states.sequence_of(kNode)));
  }
}

TEST_F(Flood, TheLargestStateCrossesInPiecesInAnyOrder) {
  std::map<uint32_t, uint32_t> segments;
  for (uint32_t id = 1; id <= kMaxSegmentsOfNode; ++id) segments[id] = id * id;
  ASSERT_EQ(announce(segments, true), Outcome::kNews);
  EXPECT_EQ(announce({{0x7fff'ffff, 0}}), Outcome::kInvalid);

  BatchCutter cutter;
  std::vector<Frame> pieces;
  for (cutter.start(whole_body); !cutter.empty();) pieces.push_back(cutter.take(1024, memory));
  std::ranges::shuffle(pieces, std::mt19937(1));
  BatchJoiner joiner;
  Bytestring batch;
  for (const Frame& piece : pieces) ASSERT_TRUE(batch.empty() && joiner.add(piece, batch));
  EXPECT_EQ(batch, whole_body);
}

TEST_F(Flood, AStateCannotGrowInPiecesBeyondWhatABatchHolds) {
  padding.resize(60'000);
  uint32_t id = 1;
  while (announce({{id, 0}}) == Outcome::kNews && id < 100) ++id;
  EXPECT_NEAR(static_cast<double>(origin.body().size()), kMaxStateSize, 61'000);
  EXPECT_EQ(announce({{1, 1}}), Outcome::kNews);
}

TEST_F(Flood, AStateThatWasCutShortGivesWayToTheWholeOneAndIsNoBase) {
  announce({{0, 0}, {1, 0}, {2, 0}}, true);
  announce({{1, 1}});
  const Slice cut = encode(NodeState{kNode, 2, 3, 2, {capability_record(kNode, kIsCutShort)}}, memory);
  Store next;
  for (const Outcome outcome : {Outcome::kNews, Outcome::kOld})
    EXPECT_EQ(next.states.take(StateUpdate::from_state_body(cut.view()).value()), outcome);
  EXPECT_EQ(next.states.take(origin.states.changes_since(kNode, 1)), Outcome::kLacksBase);
  EXPECT_EQ(next.states.take(origin.states.changes_since(kNode, 0)), Outcome::kNews);
  EXPECT_EQ(next.body(), origin.body());
}

TEST_F(Flood, BytesThatDoNotShrinkCrossToo) {
  std::mt19937 random(1);
  for (const size_t size : {1, 100, 70'000, 1'000'000}) {
    Bytestring plain(size);
    std::ranges::generate(plain, std::ref(random));
    BatchCutter cutter;
    BatchJoiner joiner;
    Bytestring batch;
    for (cutter.start(plain); !cutter.empty();) ASSERT_TRUE(joiner.add(cutter.take(16'384, memory), batch));
    EXPECT_EQ(batch, plain);
  }
}

TEST_F(Flood, ItsFormatIsFrozen) {
  Bytestring bytes;
  Writer write(bytes);
  BatchHeader{true, false, {{NodeId{1}, 2}}}.fields(write);
  const Bytestring record{0xaa};
  const Bytestring tail{0xbb, 0xcc};
  StateUpdate{3, NodeId{4}, 5, 6, 7, {record}, tail}.fields(write);
  EXPECT_EQ(fmt::format("{:02x}", fmt::join(bytes, "")),
            "01000001000c000000010000000000000002"
            "000000000000000300000004000000000000000500000000000000060000000000000007"
            "00010001aa0002bbcc");

  // One stored block of RFC 1951.
  const Bytestring piece{0, 0, 0, 7, 0, 0, 0, 2, 0, 0, 0, 0, 1, 2, 0, 0xfd, 0xff, 'h', 'i'};
  Bytestring batch;
  EXPECT_TRUE(BatchJoiner().add({.body = Slice(piece, memory)}, batch));
  EXPECT_EQ(batch, (Bytestring{'h', 'i'}));
}

}  // namespace
}  // namespace shortpipe::tunnel
