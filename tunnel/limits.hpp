#pragma once

#include "base/units.hpp"

// Every bound and timer of the protocol, with its reason.
namespace shortpipe::tunnel {

// A 64 KiB super-packet with its headers fits.
inline constexpr size_t kMaxFrameBody = 65 * 1024;
// A DATA frame holds a millisecond of its chain, within these. Below the least, headers eat a slow link.
inline constexpr size_t kLeastFullData = 4 * 1024;
inline constexpr size_t kMostData = 64 * 1024;

// So many of one flow are read at a time, and may wait at its edge.
inline constexpr size_t kFramesPerRead = 8;

inline constexpr unsigned kMaxBulkLanes = 32;
inline constexpr size_t kMaxNodes = 4096;
// In one node's state. A file may have 10,000 in all.
inline constexpr size_t kMaxSegmentsOfNode = 16'384;
inline constexpr size_t kMaxStateSize = 3 << 20;  // room for its fields to double
// A batch of announcements holds one such state, and a summary.
inline constexpr size_t kMaxBatch = 4 << 20;
// A node with more segments is a hub. They all connect at once when it starts, so each must cost little then.
inline constexpr size_t kHubSegments = 32;
// Control frames that may wait for one segment: two for each flow of a full edge.
inline constexpr size_t kMaxControlFrames = 512 * 1024;

// Flows that end at one edge. Each costs a descriptor.
inline constexpr size_t kMaxFlows = 250'000;
// Connections to servers that one other edge may have under way, so that dead servers use up no more.
// It is twice the SYNs that an edge holds, since a new OPEN may overtake the RESET that made room for it.
inline constexpr size_t kMaxPendingDials = 16'384;
// Flows whose DATA overtook their OPEN. They wait for about one loss recovery.
inline constexpr size_t kMaxFlowsAwaitingOpen = 4096;
// New flows wait this long for a path, which covers a restart on the way. As many wait as an edge holds SYNs.
inline constexpr Duration kWaitForPath = 5s;
inline constexpr size_t kMaxWaitingFlows = 8192;
// What a flow may always have under way, however full the memory, so that it never deadlocks.
inline constexpr uint64_t kFlowReserve = 32 * 1024;
// What a leg and its host's socket hold of a stream that nobody reads.
inline constexpr uint64_t kSwallowedBySockets = 512 * 1024;
// 10 Gbit/s for the better part of a second.
inline constexpr uint64_t kMaxWindow = 1 << 30;
// A flow or conversation that sent less than this in the last moments rides the express lane.
inline constexpr uint64_t kLightTraffic = 4 * 1024;
// Of a flow's burst, a round trip's worth of its route counts as short, within these.
inline constexpr uint64_t kLeastShortBurst = 128 * 1024;
inline constexpr uint64_t kMostShortBurst = 4 << 20;
// With more than this waiting for the express lane, light traffic joins the fair queue.
inline constexpr size_t kMaxExpressBacklog = 64 * 1024;
// One host's packets in one class of a segment, and its openings again. CoDel acts long before, unless that
// stalls.
inline constexpr size_t kMaxPacketBacklog = 16 << 20;
// Its sender has given up on a packet that has waited this long.
inline constexpr Duration kStalePacket = 1s;
// Packet conversations remembered at an edge; the least recently used one is forgotten beyond it.
inline constexpr size_t kMaxConversations = 256 * 1024;
// What a QUIC lane may hold of frames that have not wholly arrived.
inline constexpr Bytes kMostQuicInFlight = 128_MiB;
// Datagrams that a receiver keeps, to join their pieces and to repair their neighbours.
inline constexpr size_t kRecentDatagrams = 1024;
// A block's repairs follow it at once, so only reordering leaves more than one waiting for them.
inline constexpr size_t kUnrepairedBlocks = 8;

// Paths that one flow uses at a time, and those that its shares list over its life.
inline constexpr size_t kMaxBondPaths = 8;
inline constexpr size_t kMaxCountedPaths = 32;
inline constexpr size_t kRangesPerReport = 256;
// Duplicated packets from one edge by which a copy may trail the first: a second's worth of a thousand calls.
inline constexpr size_t kRememberedCopies = 64 * 1024;

// A session is replaced after so many frames or so long in use, and is not used past the last frame. That is
// far inside what AES-GCM allows, and keeps the record of its frames small.
inline constexpr uint32_t kRekeyAfterFrames = 1 << 21;
inline constexpr uint32_t kMaxSessionFrames = 1 << 24;
inline constexpr Duration kRekeyAfter = 10min;
// One that has been replaced still opens the frames that were under way.
inline constexpr Duration kOldSessionLife = 2min;
inline constexpr size_t kMaxSessionsWithEdge = 8;
// What may wait for the first handshake with one edge. Flows send the rest again.
inline constexpr size_t kMaxAwaitingKey = 1 << 20;
// Routes on which bad frames are tracked, at one edge.
inline constexpr size_t kMaxWatchedRoutes = 4096;

// A packet that is repaired is late by up to this.
inline constexpr Duration kLongestBlock = 10ms;
// Segments are measured and tuned this often.
inline constexpr Duration kTick = 100ms;
// Between dials of a lane. The pause doubles.
inline constexpr Duration kFirstRedialPause = 100ms;
inline constexpr Duration kLongestRedialPause = 1s;
// So many flows are run, or reviewed, in one turn of the loop. The rest wait for the next, which follows at
// once.
inline constexpr size_t kFlowsPerTurn = 256;
// The state of a node that has been out of reach for this long is forgotten.
inline constexpr Duration kLostNodeMemory = 1h;
// Few acknowledgements spare every node on the chain a wake-up each.
inline constexpr Duration kAckDelay = 20ms;
// A client that still wants the connection repeats its SYN, which starts a new attempt.
inline constexpr Duration kOpenTimeout = 30s;
// How long a reset flow waits for its reader to take more of what it is still owed.
inline constexpr Duration kFinishedStreamPatience = 120s;
inline constexpr Duration kAbortedStreamPatience = 3s;
// An aborted stream this short is still delivered before the reset: it is likely an error message.
inline constexpr uint64_t kMaxLastWords = 128 * 1024;

}  // namespace shortpipe::tunnel
