#include "tunnel/mesh/directory.hpp"

#include <fmt/core.h>

#include "base/error.hpp"
#include "tunnel/wire/messages.hpp"

namespace shortpipe::tunnel {

template <class Id>
static void claim(std::unordered_map<Id, std::string>& names, Id id, const std::string& name) {
  const auto [holder, added] = names.try_emplace(id, name);
  if (!added) {
    throw InputError(
        fmt::format("'{}' and '{}' happen to hash to one identifier; rename one", holder->second, name));
  }
}

Directory::Directory(const Settings& settings) : keyring_(settings) {
  for (const Settings::Node& node : settings.nodes) claim(nodes_, node_id(node.name), node.name);
  std::unordered_map<NodeId, std::string> with_sites = nodes_;
  std::set<std::string> sites;
  for (const Settings::Node& node : settings.nodes) {
    if (!node.site.empty() && sites.insert(node.site).second)
      claim(with_sites, node_id(node.site), node.site);
  }
  std::unordered_map<ClassId, std::string> classes;
  for (const TrafficClass& each : settings.classes) claim(classes, class_id(each.name), each.name);
  std::unordered_map<SegmentId, std::string> segments{{kCapabilityRecord, "(reserved)"}};
  for (const Settings::Segment& segment : settings.segments) {
    const auto& [a, b] = segment.between;
    const SegmentId id = segment_id(a, b, segment.name);
    claim(segments, id, segment.name.empty() ? fmt::format("{}-{}", a, b) : segment.name);
    if (!segment.name.empty()) labels_[id] = segment.name;
  }
}

std::string Directory::name_of(NodeId node) const {
  const auto found = nodes_.find(node);
  return found != nodes_.end() ? found->second : fmt::format("#{:08x}", static_cast<uint32_t>(node));
}

std::string Directory::label_of(SegmentId segment) const {
  const auto found = labels_.find(segment);
  return found != labels_.end() ? found->second : "";
}

}  // namespace shortpipe::tunnel
