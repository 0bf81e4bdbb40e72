#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include "tunnel/flow/seen_flows.hpp"
#include "tunnel/wire/codec.hpp"
#include "tunnel/wire/frame.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {
namespace {

class Wire : public testing::Test {
 protected:
  MemoryBudget memory{1_MiB};

  std::vector<uint8_t> sample_frame() {
    Frame frame{FrameType::kData,
                kLight,
                1,
                {},
                {NodeId{0xa}, 0xb, 0xc},
                0xd,
                Slice(std::array<uint8_t, 2>{'h', 'i'}, memory),
                {ClassId{0x10}, HostId{0x11}}};
    frame.route.push_back(SegmentId{0xe});
    frame.route.push_back(SegmentId{0xf});
    std::vector<uint8_t> bytes;
    encode_header(frame, bytes);
    bytes.insert(bytes.end(), {'h', 'i'});
    return bytes;
  }
  static std::string hex(ByteView bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }
  std::string hex_of(const auto& message) { return hex(encode(message, memory).view()); }
};

TEST_F(Wire, ASegmentOfTheReleaseBeforeTransportsIsOnTcp) {
  const Slice whole = encode(SegmentState{.lanes = 15, .transport_state = {Transport::kQuic}}, memory);
  const auto state = decode<SegmentState>(Slice(whole.view().first(whole.size() - 6), memory));
  EXPECT_EQ(state.value().lanes, 15);
  EXPECT_EQ(state->transport_state, TransportState());
}

TEST_F(Wire, TheFieldsOfBondsAreFrozen) {
  EXPECT_EQ(hex_of(Open{.paths = Paths::kDuplicate, .keeps_to_nodes = true}), hex_of(Open()) + "0201");
  EXPECT_EQ(hex_of(Arrived{Bytes{1}, {{2, 3}}}),
            "0000000000000001"
            "00010010"
            "00000000000000020000000000000003");
}

// Released nodes speak exactly these bytes.
TEST_F(Wire, VersionOneIsFrozen) {
  EXPECT_EQ(hex(sample_frame()),
            "00000032"
            "12020102"
            "0000000a"
            "000000000000000b"
            "000000000000000c"
            "000000000000000d"
            "0000001000000011"
            "0000000e0000000f"
            "6869");
  EXPECT_EQ(hex_of(Hello{1, 1, SegmentId{2}, 3, 4, 5, 6}),
            "00010001000000020300000000000000040000000000000005"
            "00000006");  // the capabilities, which the first release ignores
  EXPECT_EQ(hex_of(Needs{2, 1_MiB, 3}), "0200000000001000000003");
  const SegmentState segment{SegmentId{4}, NodeId{5}, true,      6,        7us,
                             8us,          Rate{9},   true,      true,     false,
                             true,         false,     Rate{10},  0.000011, 12us,
                             Rate{13},     "b",       Bytes{14}, 15,       {Transport::kMixed, true, 20, 3}};
  EXPECT_EQ(hex_of(NodeState{NodeId{1}, 2, 10, 3, {segment}, true, 16}),
            "00000001"
            "0000000000000002"
            "000000000000000a"
            "0000000000000003"
            "0001004c"
            "00000004000000050100000006"
            "0000000700000008"
            "000000000000000901"
            "01000100000000000000000a0000000b"
            "0000000c000000000000000d000162000000000000000e0f"
            "000402011403"
            "010000000000000010");
  EXPECT_EQ(
      hex_of(
          Open{1, Bytes{2}, {*IpAddress::parse("10.0.0.1"), 3}, {*IpAddress::parse("fd00::1"), 4}, "db", 46}),
      "00000000000000010000000000000002"
      "040a0000010003"
      "06fd0000000000000000000000000000010004"
      "000264622e");
  EXPECT_EQ(hex_of(Grant{1_KiB}), "0000000000000400");
  EXPECT_EQ(hex_of(Reset{Cause::kProhibited, true}), "0401");
  EXPECT_EQ(node_id("A"), NodeId{0xe40c292c});
  EXPECT_EQ(class_id("Default"), ClassId());
  EXPECT_EQ(class_id("A"), ClassId{0xe40c292c ^ 0x933b5bde});
  EXPECT_EQ(segment_id("b", "A"), SegmentId{static_cast<uint32_t>(node_id("a b"))});
  EXPECT_EQ(segment_id("b", "A", "X"), SegmentId{static_cast<uint32_t>(node_id("a b x"))});
}

TEST_F(Wire, AFrameIsFoundWhereverTheStreamIsCut) {
  const std::vector<uint8_t> bytes = sample_frame();
  FrameDecoder decoder(memory);
  for (size_t cut = 0; cut < bytes.size(); ++cut) {
    ByteView head = ByteView(bytes).first(cut);
    ByteView tail = ByteView(bytes).subspan(cut);
    ASSERT_FALSE(decoder.next(head));
    const std::optional<Frame> frame = decoder.next(tail);
    ASSERT_TRUE(frame);
    EXPECT_TRUE(head.empty() && tail.empty());
    EXPECT_EQ(frame->flow, (FlowId{NodeId{0xa}, 0xb, 0xc}));
    EXPECT_EQ(frame->route[1], SegmentId{0xf});
    EXPECT_EQ(hex(frame->body.view()), "6869");
  }
  EXPECT_EQ(memory.used(), 0);
}

TEST_F(Wire, ImpossibleHeadersAreErrors) {
  for (const auto& [at, value] : {std::pair(0, 1), {3, 8}, {6, 2}, {7, 3}, {7, 200}}) {
    std::vector<uint8_t> bytes = sample_frame();
    bytes[at] = value;
    FrameDecoder decoder(memory);
    ByteView input = bytes;
    EXPECT_FALSE(decoder.next(input));
    EXPECT_NE(decoder.error(), nullptr) << "byte " << at;
  }
}

TEST_F(Wire, AMessageMayGrowButNotShrink) {
  const Slice whole = encode(Open{.forward = "db", .target = {"db.example", 5432}}, memory);
  const size_t size_with_paths = encode(Open{.forward = "db", .paths = Paths::kBond}, memory).size();
  const size_t first_releases_size = encode(Open{.forward = "db"}, memory).size();
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_EQ(decode<Open>(Slice(whole.view().first(size), memory)).has_value(),
              size == first_releases_size || size == size_with_paths);
  std::vector<uint8_t> longer(whole.view().begin(), whole.view().end());
  longer.push_back(7);
  EXPECT_EQ(decode<Open>(Slice(longer, memory)).value().forward, "db");
}

TEST(SeenFlows, MergeIntoRangesInAnyOrder) {
  SeenFlows seen;
  for (const uint64_t number : {5, 3, 0, 1, 4}) seen.insert({NodeId{1}, 7, number}, {});
  EXPECT_FALSE(seen.contains({NodeId{1}, 7, 2}));
  EXPECT_FALSE(seen.contains({NodeId{1}, 8, 3}));
  seen.insert({NodeId{1}, 7, 2}, {});
  EXPECT_EQ(seen.ranges(), 1);
  EXPECT_TRUE(seen.contains({NodeId{1}, 7, 5}));
  EXPECT_FALSE(seen.contains({NodeId{1}, 7, 6}));
}

}  // namespace
}  // namespace shortpipe::tunnel
