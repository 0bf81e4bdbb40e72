#include "daemon/notice_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "config/values.hpp"
#include "runtime/log.hpp"
#include "tools/control/chains.hpp"

namespace shortpipe::daemon {
namespace {

struct NoticeLog {
  void operator()(const tunnel::NameClash& /*clash*/) const {
    log::warn("another live process is also named {}; traffic goes to the newer one until either stops",
              node.settings().self);
  }

  void operator()(const tunnel::SealChange& change) const {
    const std::string edge = node.name_of(change.edge);
    if (is_private(change.seal)) return log::info("traffic with {} is sealed again", edge);
    const bool is_required = node.settings().end_to_end == EndToEnd::kRequired;
    log::warn(
        "traffic with {} {}: {}", edge,
        is_required ? "is refused, as it cannot be sealed" : "is not sealed, so transit nodes can read it",
        explain(change.seal));
  }

  void operator()(const tunnel::ShunnedPath& path) const {
    log::warn("shunning the path {} for {}: it keeps delivering changed, replayed or forged frames",
              fmt::join(tools::labelled_chain(path.route, path.nodes, node), " > "), to_string(path.left));
  }

  void operator()(const tunnel::ForgedAnnouncement& forged) const {
    log::warn("{} passed on an announcement of {} that no key of that node in {} has signed",
              node.name_of(forged.neighbour), node.name_of(forged.in_name_of), printable(file));
  }

  void operator()(const tunnel::Rejection& rejection) const {
    const auto text_of = [](const Endpoint& end) {
      return end.port != 0 ? to_string(end) : to_string(end.address);
    };
    const std::string protocol = config::name_of_protocol(rejection.protocol);
    const std::string source = text_of(rejection.source);
    const std::string destination = text_of(rejection.destination);
    const std::string entry = node.name_of(rejection.entry);
    log::record(fmt::format("rejected {} from {} (at {}) to {} by the rule on line {} of {}{}", protocol,
                            source, entry, destination, rejection.line, printable(file),
                            rejection.untold > 0
                                ? fmt::format("; {} more since the last were not logged", rejection.untold)
                                : ""),
                {{"event", "reject"},
                 {"protocol", protocol},
                 {"source", source},
                 {"destination", destination},
                 {"entry", entry},
                 {"rule_line", static_cast<uint64_t>(rejection.line)},
                 {"not_logged", rejection.untold}});
  }

  const tunnel::Node& node;
  const std::string& file;
};

}  // namespace

void log_notice(const tunnel::Notice& notice, const tunnel::Node& node, const std::string& file) {
  std::visit(NoticeLog{node, file}, notice);
}

}  // namespace shortpipe::daemon
