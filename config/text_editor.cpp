#include "config/text_editor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shortpipe::config {
namespace {

using Kind = Span::Kind;

size_t parts_in_entry(const Span& section) { return section.kind == Kind::kMap ? 2 : 1; }
size_t entries_of(const Span& section) { return section.parts.size() / parts_in_entry(section); }
const Span& first_of(const Span& section, size_t place) {
  return section.parts.at(place * parts_in_entry(section));
}
const Span& last_of(const Span& section, size_t place) {
  return section.parts.at((place + 1) * parts_in_entry(section) - 1);
}

std::string in_flow_style(const TextEditor::Settings& settings) {
  std::string text;
  for (const auto& [key, value] : settings)
    text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", key, value);
  return '{' + text + '}';
}

void visit(const Span& span, const auto& take) {
  take(span);
  for (const Span& part : span.parts) visit(part, take);
}

}  // namespace

TextEditor::TextEditor(std::string text) : text_(std::move(text)), root_(outline_of(text_)) {}

std::string TextEditor::line_break(size_t at) const {
  const size_t end = line_end(at) < text_.size() ? line_end(at) : line_end(0);
  if (end == text_.size()) return "\n";
  return text_.substr(end, text_.compare(end, 2, "\r\n") == 0 ? 2 : 1);
}

size_t TextEditor::line_start(size_t at) const {
  return at == 0 ? 0 : text_.find_last_of("\r\n", at - 1) + 1;
}

size_t TextEditor::line_end(size_t at) const {
  return std::min(text_.find_first_of("\r\n", at), text_.size());
}

// Between two values, where any # begins a comment.
size_t TextEditor::next_token(size_t at) const {
  for (;; at = line_end(at)) {
    at = std::min(text_.find_first_not_of(" \t\r\n", at), text_.size());
    if (at == text_.size() || text_[at] != '#') return at;
  }
}

size_t TextEditor::head_of(const Span& section, size_t place) const {
  const size_t begin = first_of(section, place).begin;
  if (section.kind == Kind::kMap) return begin;
  for (size_t start = line_start(begin); start > 0; start = line_start(start - 1)) {
    const size_t first = text_.find_first_not_of(' ', start);
    if (first < begin && text_[first] == '-') return first;
  }
  return begin;
}

const Span& TextEditor::section_of(std::string_view key, Kind kind) const {
  const size_t place = root_.find(key);
  if (place == root_.parts.size())
    throw InputError(fmt::format("'{}' comes from a merge, and is not written out", key));
  const Span& section = root_.parts.at(place + 1);
  if (section.kind == Kind::kAlias)
    throw InputError(
        fmt::format("'{}' on line {} is an alias, which other places may share", key, section.line));
  if (section.kind != kind)
    throw InputError(
        fmt::format("'{}' on line {} is not written as a list; put it in [ ]", key, section.line));
  return section;
}

void TextEditor::append(std::string_view section, const std::string& name, const Settings& settings) {
  const size_t place = root_.find(section);
  if (name.empty() && place < root_.parts.size() && root_.parts[place + 1].kind == Kind::kText) {
    // It is empty, or says null.
    const Span& nothing = root_.parts[place + 1];
    text_.replace(nothing.begin, nothing.end - nothing.begin,
                  fmt::format("{}[{}]", nothing.begin == nothing.end ? " " : "", in_flow_style(settings)));
  } else if (const Span& whole = section_of(section, name.empty() ? Kind::kList : Kind::kMap);
             whole.is_flow) {
    append_to_flow(whole, (name.empty() ? "" : name + ": ") + in_flow_style(settings));
  } else {
    append_to_block(whole, name, settings);
  }
  root_ = outline_of(text_);
}

void TextEditor::append_to_flow(const Span& section, const std::string& entry) {
  if (section.parts.empty()) return void(text_.insert(section.end - 1, entry));
  const size_t last = section.parts.back().end;
  const size_t begin = first_of(section, entries_of(section) - 1).begin;
  const bool has_comma = text_[next_token(last)] == ',';
  const size_t after = has_comma ? next_token(last) + 1 : last;
  const bool has_own_line = text_.find_first_not_of(' ', line_start(begin)) == begin;
  const std::string added =
      (has_own_line ? line_break(after) + indent_of(begin) : " ") + entry + (has_comma ? "," : "");
  // A comment on that line stays with its entry.
  text_.insert(has_own_line && line_end(after) < section.end ? line_end(after) : after, added);
  if (!has_comma) text_.insert(last, ",");
}

void TextEditor::append_to_block(const Span& section, const std::string& name, const Settings& settings) {
  const size_t last = entries_of(section) - 1;
  const std::string indent = indent_of(head_of(section, last));
  const Span& model = last_of(section, last);
  // Comments that are indented further still belong to the last entry.
  size_t end = line_end(model.end > model.begin && text_[model.end - 1] == '\n' ? model.end - 1 : model.end);
  for (size_t next = 0; (next = text_.find_first_not_of(" \r\n", end)) != std::string::npos &&
                        text_[next] == '#' && indent_of(next).size() > indent.size();)
    end = line_end(next);

  std::string entry = line_break(end) + indent + (name.empty() ? "-" : name + ":");
  if (model.kind != Kind::kMap || model.is_flow) {
    entry += ' ' + in_flow_style(settings);
  } else {
    const std::string inner = indent_of(model.parts.at(0).begin);
    for (const auto& [key, value] : settings) {
      const bool follows_dash = name.empty() && key == settings[0].first;
      entry += follows_dash ? inner.substr(indent.size() + 1) : line_break(end) + inner;
      entry += fmt::format("{}: {}", key, value);
    }
  }
  text_.insert(end, entry);
}

void TextEditor::mark(std::string_view list, const std::set<size_t>& places) {
  if (places.empty()) return;
  const Span& section = section_of(list, Kind::kList);
  for (size_t place = 0; place < section.parts.size(); ++place) {
    // A list of words stands for a list of one list.
    if (places.contains(place) || section.parts[place].kind == Kind::kText)
      marked_[section.parts[place].begin] = {&section, place};
  }
}

void TextEditor::mark_key(std::string_view map, std::string_view key) {
  const Span& section = section_of(map, Kind::kMap);
  const size_t part = section.find(key);
  if (part == section.parts.size())
    throw InputError(fmt::format("{} comes from a merge, and is not written out", key));
  marked_[section.parts[part].begin] = {&section, part / 2};
}

// From the last to the first, so that the spans of the rest stay true.
void TextEditor::erase_marked() {
  check_anchors();
  for (const auto& [begin, entry] : std::views::reverse(marked_)) erase_entry(*entry.first, entry.second);
  marked_.clear();
  root_ = outline_of(text_);
}

void TextEditor::erase_entry(const Span& section, size_t place) {
  size_t begin = section.is_flow ? first_of(section, place).begin : head_of(section, place);
  size_t end = last_of(section, place).end;
  if (section.is_flow && text_[next_token(end)] == ',')
    end = text_.find_first_not_of(' ', next_token(end) + 1);
  const bool begins_line = text_.find_first_not_of(' ', line_start(begin)) == begin;
  if (begins_line && next_token(end) >= line_end(end)) {
    begin = line_start(begin);
    end = line_end(end);
    end += line_break(end).size();
  }
  text_.erase(begin, end - begin);
}

void TextEditor::check_anchors() const {
  std::set<const Span*> leaving;
  std::set<std::string_view> anchors;
  for (const auto& [begin, entry] : marked_) {
    visit(last_of(*entry.first, entry.second), [&](const Span& span) {
      leaving.insert(&span);
      anchors.insert(span.anchor);
    });
  }
  visit(root_, [&](const Span& span) {
    if (span.kind == Kind::kAlias && anchors.contains(span.text) && !leaving.contains(&span)) {
      throw InputError(
          fmt::format("line {} uses the anchor {}, which would go too; move it under an `x-` key", span.line,
                      quote(span.text)));
    }
  });
}

}  // namespace shortpipe::config
