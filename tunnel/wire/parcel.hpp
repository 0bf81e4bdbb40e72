#pragma once

#include <functional>

#include "tunnel/wire/codec.hpp"

// All that one process hands to the next, as a list of records:
//
//   u8 kind   u32 size of the fields   u32 size of the bulk   fields   bulk
//
// A reader skips the kinds that it does not know, and the fields at a record's end. Any other change needs a
// new version. docs/upgrading.md has the rest of the exchange.
namespace shortpipe::tunnel {

inline constexpr unsigned kParcelVersion = 1;
inline constexpr unsigned kOldestParcelVersion = 1;  // that this release reads

struct Record {
  enum Kind : uint8_t {
    kProcess = 1,
    kAnnouncer = 2,
    kCounter = 3,
    kState = 4,  // bulk: another node's STATE
    kReach = 5,
    kSealing = 6,
    kSession = 7,  // bulk: a bit for each frame that has come
    kSeenFlows = 8,
    kFlowNumber = 9,
    kFlow = 10,
    kSentChunk = 11,  // these two are of the flow before them
    kReceivedChunk = 12,
    kWaitingFlow = 13,
    kConversation = 14,
    kCopyCount = 15,
    // Of the sockets' side.
    kListener = 64,
    kControlSocket = 65,
    kHostSetup = 66,
    kLegListener = 67,
    kClosedLegs = 68,  // bulk: their keys
    kExport = 69,
    kProxyCaller = 70,
    kUdpClient = 71,
    kUdpTarget = 72,
  };

  // Both throw std::runtime_error if the record is too short.
  void read(auto&... into) const {
    read_with([&](Reader& in) { in(into...); });
  }
  void read_with(const std::function<void(Reader&)>& read) const;

  Kind kind{};
  ByteView fields;
  ByteView bulk;
};

class ParcelWriter {
 public:
  using Sink = std::function<void(ByteView)>;
  explicit ParcelWriter(Sink sink) : sink_(std::move(sink)) {}

  void add(Record::Kind kind, const auto&... fields) {
    add_with(kind, [&](Writer& out) { out(fields...); });
  }
  void add_with(Record::Kind kind, const std::function<void(Writer&)>& write, ByteView bulk = {});

  // A descriptor that goes with the parcel. Returns its place among those.
  uint32_t enclose(int descriptor);
  const std::vector<int>& descriptors() const { return descriptors_; }

 private:
  Sink sink_;
  std::vector<uint8_t> scratch_;
  std::vector<int> descriptors_;
};

// Views of `parcel`. Throws std::runtime_error if it is cut short.
std::vector<Record> records_in(ByteView parcel);

}  // namespace shortpipe::tunnel
