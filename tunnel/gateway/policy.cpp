#include "tunnel/gateway/policy.hpp"

#include <ranges>

namespace shortpipe::tunnel {

Treatment apply_rules(const Rules& rules, const Opener& first, const Router& router, NodeId exit) {
  Treatment treatment;
  // Backwards, so that the earlier rule has the last word.
  for (const Rule& rule : std::views::reverse(rules.all())) {
    if (!rules.matches(rule, first)) continue;
    treatment.mode = rule.mode.value_or(treatment.mode);
    treatment.opening = rule.open.value_or(treatment.opening);
    treatment.paths = rule.paths.value_or(treatment.paths);
    if (rule.chain && router.joins(*rule.chain, exit)) treatment.chain = &*rule.chain;
    if (rule.traffic_class) treatment.traffic_class = class_id(*rule.traffic_class);
  }
  return treatment;
}

}  // namespace shortpipe::tunnel
