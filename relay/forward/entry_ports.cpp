#include "relay/forward/entry_ports.hpp"

#include "runtime/log.hpp"

namespace shortpipe::relay {

void log_forward(const config::Forward& forward) {
  std::string targets;
  for (const HostPort& target : forward.to) targets += (targets.empty() ? "" : ", then ") + to_string(target);
  log::info("{} {}: {}{} leads to {}{}", forward.noun(), forward.name,
            forward.kind == config::Forward::Kind::kUdp ? "UDP " : "", to_string(forward.listen),
            targets.empty() ? "" : targets + " at ", forward.exit);
}

}  // namespace shortpipe::relay
