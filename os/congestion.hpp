#pragma once

#include <string>
#include <vector>

namespace shortpipe::os {

// The congestion controls that this process can really set: the kernel's own and those of `wanted`
// that are loaded on demand, `fixed` among them, less any that need a privilege the process lacks.
std::vector<std::string> usable_congestion_controls(const std::vector<std::string>& wanted = {});

bool set_congestion_control(int socket, const std::string& name);

}  // namespace shortpipe::os
