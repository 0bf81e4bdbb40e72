#include "config/reader.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "config/values.hpp"

namespace shortpipe::config {

Reader::Reader(const Value& root, Purpose purpose, Errors& errors) : purpose_(purpose) {
  if (root.kind == Value::Kind::kRefused) errors.throw_if_any();
  if (root.kind != Value::Kind::kMap) {
    errors.stop({}, "expected a network file, with `nodes:` and `segments:`; `shortpipe init` writes one");
  }
  const Field file(errors, "", &root);
  // Another version's keys would only bury this error under others.
  if (const Field version = file.peek("version"); version && !version.says("1") && !version.says("1.0")) {
    errors.stop(version.place(), "version: this release reads only version 1 of the network file");
  }
  const Fields fields(
      file, "the file",
      {"version", "nodes", "segments", "chains", "classes", "rules", "forwards", "proxies", "end_to_end"},
      "x-");
  network_.end_to_end = fields["end_to_end"].parse(parse_end_to_end).value_or(network_.end_to_end);

  read_nodes(fields.required("nodes"));
  read_classes(fields["classes"]);

  const Field segments = fields.required("segments");
  for (const Field& segment :
       network_.nodes.size() > 1 ? segments.one_or_more(kMaxSegments) : segments.items(kMaxSegments)) {
    read_segment(segment);
  }
  if (network_.segments.empty()) segments_known_ = false;

  const Field chains = fields["chains"];
  for (const Field& list : chains.is_list_of_text() ? std::vector{chains} : chains.items()) {
    if (auto chain = read_chain(list)) network_.chains.push_back(std::move(*chain));
  }
  for (const Field& rule : fields["rules"].items()) read_rule(rule);
  read_forwards(fields["forwards"], fields["proxies"]);
  errors.throw_if_any();
}

const Reader::NodeFacts& Reader::facts(std::string_view node) const { return facts_.at(lower_case(node)); }

Reader::NodeFacts& Reader::facts_to_fill(std::string_view node) { return facts_.at(lower_case(node)); }

std::string Reader::unknown_node(std::string_view name) const {
  std::vector<std::string_view> names;
  names.reserve(network_.nodes.size());
  for (const Node& node : network_.nodes) names.emplace_back(node.name);
  for (const auto& [key, site] : sites_) names.emplace_back(site.name);
  return fmt::format("unknown node {}{}", quote(name), suggest(name, names));
}

std::optional<std::string> Reader::read_node_or_site(const Field& field) {
  const auto site = field.is_text() ? sites_.find(*field.parse(lower_case)) : sites_.end();
  return site != sites_.end() ? site->second.name : read_node_name(field);
}

std::vector<const Node*> Reader::nodes_named(const std::string& node_or_site) const {
  const auto site = sites_.find(lower_case(node_or_site));
  if (site == sites_.end()) return {&network_.nodes[facts(node_or_site).index]};
  std::vector<const Node*> nodes;
  for (const size_t index : site->second.nodes) nodes.push_back(&network_.nodes[index]);
  return nodes;
}

std::optional<std::string> Reader::read_node_name(const Field& field) {
  if (network_.nodes.empty()) return std::nullopt;  // which is the error, not each use of a name
  const auto name = field.parse([](std::string_view text) { return text; });
  if (!name) return std::nullopt;
  if (const auto found = facts_.find(lower_case(*name)); found != facts_.end()) {
    return network_.nodes[found->second.index].name;
  }
  if (sites_.contains(lower_case(*name))) {
    field.refuse(fmt::format("{} is a site; name one of its nodes here", quote(*name)));
    return std::nullopt;
  }
  // Aliases can repeat one bad name without end, and the search for a mend is slow.
  if (unknown_names_.insert(field.place()).second) field.refuse(unknown_node(*name));
  return std::nullopt;
}

}  // namespace shortpipe::config
