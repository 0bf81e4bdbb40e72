#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/loop.hpp"
#include "tools/control/job.hpp"
#include "tools/control/vitals.hpp"

// The JSON documents behind `status`, `flows` and `reload`. Their fields are a public interface: add, never
// change.
namespace shortpipe::tools {

std::string version_of_file(uint64_t digest);

// For `status --all`. It asks no other node, and goes by what they have announced.
std::string report_network(const tunnel::Node& node);
std::string report_status(const tunnel::Node& node, const Vitals& vitals);
// It takes a page of flows at each turn of the loop.
std::unique_ptr<Job> report_flows(Loop& loop, const tunnel::Node& node, Reply& reply);
std::string report_reload(const std::optional<std::string>& refusal, uint64_t file_digest);

}  // namespace shortpipe::tools
