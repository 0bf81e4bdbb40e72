#pragma once

#include "os/fd.hpp"

// The highest descriptors are a reserve that flows leave alone. So a node that is full of flows can still
// dial a lane, read its file and answer `status`.
namespace shortpipe::os {

// The kernel gives out the lowest free number, so this also means that all before the reserve were taken.
bool is_from_reserve(const Fd& descriptor);
// Whether the next descriptor would be, or cannot be had at all.
bool only_reserve_is_left();

// One that stands for nothing, or none at the limit.
Fd open_placeholder();

}  // namespace shortpipe::os
