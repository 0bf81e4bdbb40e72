#include <fcntl.h>
#include <fmt/core.h>
#include <net/if.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <memory>

#include "base/error.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"
#include "config/load.hpp"
#include "config/values.hpp"
#include "lab/emulator.hpp"
#include "lab/link_text.hpp"
#include "os/netlink.hpp"
#include "os/tun.hpp"

namespace shortpipe::cli {
namespace {

// Long, so that only the model's queue drops packets.
constexpr unsigned kDeviceQueue = 30000;

struct Arguments {
  std::string file;
  std::array<std::string, 2> ends;
  std::string device = "link0";
  std::string seed = "1";
};

struct End {
  std::string node;
  std::string path;
  os::Fd space;
};

End open_end(const config::Network& network, const std::string& argument) {
  const size_t equals = argument.find('=');
  if (equals == std::string::npos)
    throw InputError(quote(argument) + " is not NODE=NAMESPACE, such as london=/run/netns/london");
  const std::string name = argument.substr(0, equals);
  const config::Node* node = network.find_node(name);
  if (node == nullptr) throw InputError("the file has no node " + quote(name));
  const std::string path = argument.substr(equals + 1);
  os::Fd space(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!space) throw InputError(fmt::format("{}: cannot open: {}", printable(path), std::strerror(errno)));
  return {node->name, printable(path), std::move(space)};
}

// In the order of `nodes`.
config::TwoWayLink link_between(const config::Network& network, const std::array<std::string, 2>& nodes) {
  for (const config::Segment& segment : network.segments) {
    if (!std::ranges::is_permutation(segment.between, nodes)) continue;
    config::TwoWayLink link = segment.lab.value_or(config::TwoWayLink{});
    if (segment.between != nodes) std::ranges::reverse(link);
    return link;
  }
  throw InputError(fmt::format("the file has no segment between {} and {}", nodes[0], nodes[1]));
}

uint64_t parse_seed(const std::string& text) {
  try {
    return config::parse_count(text, 0, 1'000'000'000);
  } catch (const InputError& error) {
    throw InputError(fmt::format("--seed: {}", error.what()));
  }
}

// The process stays in that namespace, since it has no use for its own.
os::Fd add_device(const End& end, const std::string& name) {
  const int entered = setns(end.space.get(), CLONE_NEWNET);
  if (entered != 0 && errno == EINVAL) throw InputError(end.path + ": not a network namespace");
  os::checked(entered, "enter " + end.path + ", which takes CAP_SYS_ADMIN");
  os::Fd device = os::open_link_tun(name);
  os::Netlink().set_up(name, kDeviceQueue);
  return device;
}

[[noreturn]] void emulate(const Arguments& arguments) {
  const std::string& device = arguments.device;
  if (device.empty() || device.size() >= IFNAMSIZ)
    throw InputError(fmt::format("--device: give 1 to {} characters", IFNAMSIZ - 1));
  const uint64_t seed = parse_seed(arguments.seed);
  const config::Network network = config::load_network(arguments.file, config::Purpose::kLab);
  const End a = open_end(network, arguments.ends[0]);
  const End b = open_end(network, arguments.ends[1]);
  const config::TwoWayLink properties = link_between(network, {a.node, b.node});

  std::vector<lab::EmulatedLink> links;
  links.push_back({{add_device(a, device), add_device(b, device)}, properties});
  const lab::Emulator emulator(std::move(links), seed);
  fmt::print("{}\n", lab::describe_link(a.node, b.node, properties));
  std::fflush(stdout);
  for (;;) pause();
}

}  // namespace

void define_link(Command& command) {
  const auto arguments = std::make_shared<Arguments>();
  command.describe("Join two network namespaces with one of the lab's links, until it is killed",
                   "shortpipe link examples/noisy.yaml london=/run/netns/left virginia=/run/netns/right");
  command.option("FILE", arguments->file, "A network file, whose lab keys describe the links",
                 {.required = true});
  command.option("FROM", arguments->ends[0],
                 "NODE=NAMESPACE: one end of a segment, and a path such as /proc/PID/ns/net",
                 {.required = true});
  command.option("TO", arguments->ends[1], "The other end, likewise", {.required = true});
  command.option("--device", arguments->device, "The TUN device to make at each end (default: link0)");
  command.option("--seed", arguments->seed, "Of the link's losses, jitter and reordering (default: 1)");
  command.action([arguments]() -> int { emulate(*arguments); });
}

}  // namespace shortpipe::cli
