#pragma once

#include <string_view>

// The kernel's side of `congestion: fixed`: the BPF program in bpf/fixed_rate.c.
namespace shortpipe::os {

// What the kernel calls this release's version of it.
std::string_view fixed_rate_name();
bool is_a_fixed_rate_name(std::string_view name);

// Registers it for the whole host, if this process may. Like a module, it stays when the process ends, since
// other nodes may be using it. The kernel refuses a second copy.
void register_fixed_rate();

}  // namespace shortpipe::os
