#pragma once

#include <cstdio>
#include <cstdlib>

#include "base/slice.hpp"

// Each program in this folder defines `fuzz`, and libFuzzer calls it.
namespace shortpipe {

void fuzz(ByteView input);

inline void require(bool holds, const char* what) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", what);
  std::abort();
}

}  // namespace shortpipe

// NOLINTNEXTLINE(misc-definitions-in-headers,readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  shortpipe::fuzz({data, size});
  return 0;
}
