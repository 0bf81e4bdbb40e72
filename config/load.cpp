#include "config/load.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/files.hpp"
#include "config/reader.hpp"

namespace shortpipe::config {
namespace {

std::string read_network_file(const std::string& path) {
  return read_file(path, kMaxFileSize, "a network file");
}

void check_key(const Reader& reader, const Node& self, const PublicKey& key, const std::string& key_file,
               Errors& errors) {
  const auto has_key = [&](const Node& node) { return std::ranges::count(node.public_keys, key) > 0; };
  if (has_key(self)) return;
  const std::vector<Node>& nodes = reader.network().nodes;
  const auto owner = std::ranges::find_if(nodes, has_key);
  errors.add(reader.facts(self.name).key_place,
             fmt::format("the key in {} does not match the public_key of {}; {}", key_file, self.name,
                         owner == nodes.end() ? "its public key is " + to_string(key)
                                              : "it is the key of " + owner->name));
}

void check_algorithms(const Reader& reader, const Node& self, const UsableAlgorithms& algorithms,
                      Errors& errors) {
  const auto& uses = reader.facts(self.name).algorithms;
  std::set<std::string> wanted;
  for (const auto& use : uses) wanted.insert(use.first);
  const std::vector<std::string> usable = algorithms({wanted.begin(), wanted.end()});
  for (const auto& [name, place] : uses) {
    if (std::ranges::count(usable, name) > 0) continue;
    if (name == kFixedRate) {
      errors.add(place, fmt::format("congestion: {} is to send with {}", self.name, kFixedNeedsBpf));
      continue;
    }
    errors.add(place,
               fmt::format("congestion: {} is to send with {}, which this host's kernel lacks or does not "
                           "allow this user; it has: {}",
                           self.name, quote(name), fmt::join(usable, ", ")));
  }
}

}  // namespace

Network parse_network(std::string_view text, const std::string& file_name, Purpose purpose) {
  Errors errors(file_name);
  const Document document(text, errors);
  return Reader(document.root(), purpose, errors).network();
}

Network load_network(const std::string& path, Purpose purpose) {
  return parse_network(read_network_file(path), path, purpose);
}

NodeSetup load_node(const std::string& path, const std::string& node, const std::string& key_file,
                    const UsableAlgorithms& algorithms) {
  Errors errors(path);
  const Document document(read_network_file(path), errors);
  const Reader reader(document.root(), Purpose::kRun, errors);
  const Node* self = reader.network().find_node(node);
  if (self == nullptr)
    errors.stop(Field(errors, "", &document.root()).peek("nodes").place(), reader.unknown_node(node));

  const PrivateKey key = read_key_file(key_file);
  check_key(reader, *self, crypto::public_key_of(key), key_file, errors);
  check_algorithms(reader, *self, algorithms, errors);
  errors.throw_if_any();
  return {reader.network(), self->name, key};
}

}  // namespace shortpipe::config
