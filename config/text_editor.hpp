#pragma once

#include <map>
#include <set>
#include <utility>

#include "config/outline.hpp"

namespace shortpipe::config {

// Adds and removes the entries of a file's top-level sections, in the style of their neighbours, and leaves
// every other byte alone. It throws InputError for what it cannot do.
class TextEditor {
 public:
  using Settings = std::vector<std::pair<std::string, std::string>>;  // keys, and their values in flow style

  explicit TextEditor(std::string text);

  // To a list if `name` is empty, and otherwise to a map.
  void append(std::string_view section, const std::string& name, const Settings& settings);
  // These two only mark entries, so that a refusal's line is that of the user's file. `erase_marked` ends it.
  void mark(std::string_view list, const std::set<size_t>& places);
  void mark_key(std::string_view map, std::string_view key);
  void erase_marked();

  const std::string& text() const { return text_; }

 private:
  const Span& section_of(std::string_view key, Span::Kind kind) const;
  void append_to_flow(const Span& section, const std::string& entry);
  void append_to_block(const Span& section, const std::string& name, const Settings& settings);
  void erase_entry(const Span& section, size_t place);
  void check_anchors() const;

  size_t line_start(size_t at) const;
  size_t line_end(size_t at) const;  // before its line break
  // That of the line, or of the first if it has none.
  std::string line_break(size_t at) const;
  size_t next_token(size_t at) const;
  // Where an entry of a block begins: at its key, or its dash.
  size_t head_of(const Span& section, size_t place) const;
  std::string indent_of(size_t at) const { return std::string(at - line_start(at), ' '); }

  std::string text_;
  Span root_;
  std::map<size_t, std::pair<const Span*, size_t>> marked_;  // sections and places, by where they begin
};

}  // namespace shortpipe::config
