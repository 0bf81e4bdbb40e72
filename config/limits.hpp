#pragma once

#include <cstddef>

#include "base/units.hpp"

// What a network file may hold. The docs list the same figures.
namespace shortpipe::config {

// These bound the work of reading any file, whatever its aliases multiply.
inline constexpr Bytes kMaxFileSize = 1_MiB;
inline constexpr Bytes kMaxExpandedSize = 4_MiB;
inline constexpr size_t kMaxNesting = 32;
inline constexpr size_t kMaxErrors = 200;
inline constexpr Bytes kMaxKeyFileSize = 4_KiB;

inline constexpr size_t kMaxNodes = 1000;
inline constexpr size_t kMaxSegments = 10000;
inline constexpr size_t kMaxClasses = 64;
inline constexpr size_t kMaxListEntries = 1000;  // every other list
inline constexpr size_t kMaxListeners = 16;
inline constexpr size_t kMaxTargets = 32;
inline constexpr size_t kMaxNameLength = 63;  // a DNS label, so that a host's name fits

inline constexpr Bytes kMinMemory = 16_MiB;
inline constexpr Bytes kMaxMemory = 1048576_MiB;
inline constexpr Bytes kMinBuffer = 64_KiB;
inline constexpr Bytes kMaxBuffer = 512_MiB;  // the kernel doubles it, and TCP's window ends at 1 GiB

// Below this, a segment's heartbeats wait too long behind one frame.
inline constexpr Rate kMinRate{256e3};
inline constexpr Rate kMaxRate{1e12};
inline constexpr Rate kMinClassRate{8e3};

inline constexpr Rate kMinLabRate{1e4};
inline constexpr Duration kMaxLabDelay = 10s;
inline constexpr double kMaxLabBurst = 1000;
inline constexpr Duration kMinLabPeriod = 10ms;  // of a schedule's step, and of an outage
inline constexpr Duration kMaxLabPeriod = 1h;
inline constexpr Duration kMinLabReordering = 1ms;  // the emulator's timing is no finer
inline constexpr Bytes kMinLabBucket = 2_KiB;       // a policer must pass a whole packet
inline constexpr Bytes kMaxLabBucket = 1024_MiB;

}  // namespace shortpipe::config
