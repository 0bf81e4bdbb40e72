#include "config/document.hpp"

#include <fmt/core.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <sstream>

#include "base/text.hpp"
#include "config/limits.hpp"

namespace shortpipe::config {
namespace {

using Kind = Value::Kind;

// yaml-cpp lets a quote that is never closed swallow the rest of the file in silence. This comment goes
// after the last line, so that such a value gives itself away.
constexpr std::string_view kLastComment = "#shortpipe:end-of-file";

Place place_of(const YAML::Mark& mark) { return {std::max(mark.line, 0) + 1, std::max(mark.column, 0) + 1}; }

// Builds values from the parser's events, since yaml-cpp's own tree knows no merges and has no bounds.
class Builder final : public YAML::EventHandler {
 public:
  Builder(std::deque<Value>& values, Errors& errors) : values_(values), errors_(errors) {}

  const Value* root() const { return root_; }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}

  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Value& value = create(Kind::kNull, mark, "");
    // The parser's mark is that of whatever follows, often lines away. The key is the better place.
    if (!open_.empty() && open_.back().value->kind == Kind::kMap &&
        open_.back().value->items.size() % 2 == 1) {
      value.place = open_.back().value->items.back()->place;
    }
    attach({&value, 1}, anchor);
  }

  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    Value& value = create(Kind::kText, mark, tag);
    if (trimmed(text).ends_with(kLastComment)) errors_.stop(value.place, "this quote is never closed");
    if (find_private_key(text) == std::string::npos) {
      value.text = trimmed(text);
    } else {
      value.kind = Kind::kRefused;
      errors_.add(value.place,
                  "this is a private key, which belongs only in its node's key file; the network file takes "
                  "the public key that `shortpipe pubkey FILE` prints");
    }
    attach({&value, 1 + text.size()}, anchor);
  }

  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) errors_.stop(place_of(mark), "this alias is inside the value that it names");
    expanded_ += found->second.size;
    if (expanded_ > kMaxExpandedSize.count) {
      errors_.stop(place_of(mark),
                   fmt::format("aliases expand to more than {}", to_string(kMaxExpandedSize)));
    }
    attach(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    open(create(Kind::kList, mark, tag), anchor);
  }
  void OnSequenceEnd() override { close(); }

  void OnMapStart(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    open(create(Kind::kMap, mark, tag), anchor);
  }
  void OnMapEnd() override {
    pair_up(*open_.back().value);
    close();
  }

 private:
  struct Sized {
    Value* value;
    size_t size;  // in bytes, roughly, with every alias written out
    YAML::anchor_t anchor = YAML::NullAnchor;
  };

  Value& create(Kind kind, const YAML::Mark& mark, const std::string& tag) {
    if (tag.size() > 1 && !tag.starts_with("tag:yaml.org,2002:")) {
      errors_.add(place_of(mark), fmt::format("YAML tags such as {} are not supported", quote(tag)));
    }
    return values_.emplace_back(Value{kind, place_of(mark)});
  }

  void open(Value& value, YAML::anchor_t anchor) {
    if (open_.size() == kMaxNesting) {
      errors_.stop(value.place, fmt::format("nested more than {} levels deep", kMaxNesting));
    }
    open_.push_back({&value, 1, anchor});
  }

  void close() {
    const Sized closed = open_.back();
    open_.pop_back();
    attach(closed, closed.anchor);
  }

  void attach(const Sized& child, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) anchors_.insert_or_assign(anchor, child);
    if (open_.empty()) {
      root_ = child.value;
      return;
    }
    open_.back().value->items.push_back(child.value);
    open_.back().size += child.size;
  }

  // Turns a map's alternating keys and values into entries. Its own keys win over merged ones.
  void pair_up(Value& map) {
    const std::vector<const Value*> items = std::exchange(map.items, {});
    std::map<std::string_view, int> lines;
    std::vector<const Value*> merged;
    for (size_t i = 0; i + 1 < items.size(); i += 2) {
      const Value& key = *items[i];
      const Value* value = items[i + 1];
      if (key.kind == Kind::kRefused) continue;
      if (key.kind != Kind::kText) {
        errors_.add(key.place, "a key must be plain text; put it in quotes");
      } else if (const auto [first, fresh] = lines.emplace(key.text, key.place.line); !fresh) {
        errors_.add(key.place,
                    fmt::format("repeated key {}, first on line {}", quote(key.text), first->second));
      } else if (key.text == "<<") {
        merged = value->kind == Kind::kList ? value->items : std::vector{value};
      } else {
        map.entries.push_back({&key, value});
      }
    }
    for (const Value* source : merged) {
      if (source->kind != Kind::kMap)
        errors_.add(source->place, "'<<' merges only maps, as in `<<: *defaults`");
      for (const Value::Entry& entry : source->entries) {
        if (lines.emplace(entry.key->text, entry.key->place.line).second) map.entries.push_back(entry);
      }
    }
  }

  std::deque<Value>& values_;
  Errors& errors_;
  std::vector<Sized> open_;
  std::map<YAML::anchor_t, Sized> anchors_;
  size_t expanded_ = 0;
  const Value* root_ = nullptr;
};

constexpr const char* kNoBreakHint = "; replace the file's no-break spaces with plain ones";

bool has_no_break_after_key(std::string_view text) { return text.find(":\u00a0") != std::string_view::npos; }

// The usual causes of a syntax error, which the parser's own words do not name.
std::string_view syntax_hint(std::string_view text, int line_number) {
  std::istringstream lines{std::string(text)};
  std::string line;
  for (int i = 0; i < line_number; ++i) std::getline(lines, line);
  if (line.find('\t') < line.find_first_not_of(" \t")) return "; indent with spaces, not tabs";
  if (has_no_break_after_key(text) || line.find("\u00a0") != std::string::npos) return kNoBreakHint;
  if (line.starts_with("```")) return "; remove the Markdown fence";
  if (line.find("]:") != std::string::npos) return "; put an IPv6 address in quotes, as in \"[::]:7443\"";
  return "; check the indentation, brackets and quotes here and just above";
}

}  // namespace

Document::Document(std::string_view text, Errors& errors) {
  if (text.size() > kMaxFileSize.count)
    errors.stop({}, fmt::format("larger than {}", to_string(kMaxFileSize)));
  // YAML allows lines that end in CR alone, but yaml-cpp does not.
  std::string lines(text);
  if (text.find('\n') == std::string_view::npos) std::ranges::replace(lines, '\r', '\n');
  const Place end{static_cast<int>(std::ranges::count(lines, '\n')) + 1, 1};
  const bool is_utf8 = text.find('\0') == std::string_view::npos;
  std::istringstream stream(is_utf8 ? fmt::format("{}\n{}\n", lines, kLastComment) : lines);
  Builder builder(values_, errors);
  try {
    YAML::Parser parser(stream);
    root_ = parser.HandleNextDocument(builder) ? builder.root() : &values_.emplace_back();
    // A closing `---` starts an empty document, which does no harm.
    if (parser.HandleNextDocument(builder) &&
        (builder.root()->kind != Kind::kNull || parser.HandleNextDocument(builder))) {
      // Without a marker, the first document has only seemed to end.
      const size_t space = lines.find("\u00a0");
      if (space != std::string::npos && lines.find("\n---") == std::string::npos) {
        const size_t at = has_no_break_after_key(lines) ? lines.find(":\u00a0") + 1 : space;
        errors.stop({static_cast<int>(std::ranges::count(lines.substr(0, at), '\n')) + 1,
                     static_cast<int>(at - lines.rfind('\n', at))},
                    fmt::format("YAML does not take this for a space{}", kNoBreakHint));
      }
      errors.stop(builder.root()->place, "a second YAML document starts here; a network file holds one");
    }
  } catch (const YAML::Exception& error) {
    const Place place = place_of(error.mark).line > end.line ? end : place_of(error.mark);
    errors.stop(place, fmt::format("not valid YAML: {}{}", error.msg, syntax_hint(lines, place.line)));
  }
}

}  // namespace shortpipe::config
