#include "tunnel/wire/ids.hpp"

#include "base/text.hpp"
#include "base/traffic_class.hpp"

namespace shortpipe::tunnel {
namespace {

uint32_t fnv1a(std::string_view text) {
  uint32_t hash = 2166136261;
  for (const char byte : text) hash = (hash ^ static_cast<uint8_t>(byte)) * 16777619;
  return hash;
}

}  // namespace

NodeId node_id(std::string_view name) { return NodeId{fnv1a(lower_case(name))}; }

ClassId class_id(std::string_view name) {
  return ClassId{fnv1a(lower_case(name)) ^ fnv1a(TrafficClass::kDefault)};
}

SegmentId segment_id(std::string_view one_end, std::string_view other_end, std::string_view name) {
  std::array ends{lower_case(one_end), lower_case(other_end)};
  std::ranges::sort(ends);
  return SegmentId{fnv1a(ends[0] + ' ' + ends[1] + (name.empty() ? "" : " ") + lower_case(name))};
}

}  // namespace shortpipe::tunnel
