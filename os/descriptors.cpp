#include "os/descriptors.hpp"

#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>

namespace shortpipe::os {

constexpr rlim_t kLargestReserve = 1024;

bool is_from_reserve(const Fd& descriptor) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t reserve = std::min(limit.rlim_cur / 8, kLargestReserve);
  return static_cast<rlim_t>(descriptor.get()) >= limit.rlim_cur - reserve;
}

bool only_reserve_is_left() {
  const Fd next = open_placeholder();
  return !next || is_from_reserve(next);
}

Fd open_placeholder() { return Fd(eventfd(0, EFD_CLOEXEC)); }

}  // namespace shortpipe::os
