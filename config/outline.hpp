#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shortpipe::config {

// Where a YAML value stands in its file's text, in bytes.
struct Span {
  enum class Kind { kText, kAlias, kList, kMap };

  Kind kind{};
  size_t begin = 0;
  size_t end = 0;
  int line = 0;
  bool is_flow = false;
  std::string text;         // or the anchor that an alias names
  std::string anchor;       // its own
  std::vector<Span> parts;  // a map's keys and values alternate

  // The place of a key in `parts`, in any letter case, or the end.
  size_t find(std::string_view key) const;
};

// With libyaml, since yaml-cpp does not tell where a value ends. Throws InputError.
Span outline_of(std::string_view text);

}  // namespace shortpipe::config
