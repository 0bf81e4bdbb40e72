#include "config/outline.hpp"

#include <fmt/core.h>
#include <yaml.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace shortpipe::config {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

class Outliner {
 public:
  explicit Outliner(std::string_view text) : text_(text) {
    if (text.starts_with(kByteOrderMark)) at_ = kByteOrderMark.size();
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const uint8_t*>(text.data()) + at_,
                                 text.size() - at_);
  }
  Outliner(const Outliner&) = delete;
  ~Outliner() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  Span read_document() {
    while (next() == YAML_STREAM_START_EVENT || event_.type == YAML_DOCUMENT_START_EVENT) {
    }
    return read_value();
  }

 private:
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) {
      throw InputError(fmt::format("line {} is not strict YAML: {}", parser_.problem_mark.line + 1,
                                   parser_.problem != nullptr ? parser_.problem : "out of memory"));
    }
    return event_.type;
  }

  // A mark counts characters. They come nearly in order, so this walks from the last.
  size_t offset_of(const yaml_mark_t& mark) {
    const auto is_inside_character = [&] { return at_ < text_.size() && (text_[at_] & 0xc0) == 0x80; };
    for (; characters_ < mark.index; ++characters_) {
      for (++at_; is_inside_character();) ++at_;
    }
    for (; characters_ > mark.index; --characters_) {
      for (--at_; is_inside_character();) --at_;
    }
    return std::min(at_, text_.size());
  }

  static std::string text_of(const yaml_char_t* text) {
    return text != nullptr ? reinterpret_cast<const char*>(text) : "";
  }

  Span read_value() {
    Span span{.begin = offset_of(event_.start_mark),
              .end = offset_of(event_.end_mark),
              .line = static_cast<int>(event_.start_mark.line) + 1};
    if (event_.type == YAML_SCALAR_EVENT) {
      span.text = text_of(event_.data.scalar.value);
      span.anchor = text_of(event_.data.scalar.anchor);
    } else if (event_.type == YAML_ALIAS_EVENT) {
      span.kind = Span::Kind::kAlias;
      span.text = text_of(event_.data.alias.anchor);
    } else if (event_.type == YAML_SEQUENCE_START_EVENT) {
      span.kind = Span::Kind::kList;
      span.anchor = text_of(event_.data.sequence_start.anchor);
      span.is_flow = event_.data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
      read_parts(span);
    } else if (event_.type == YAML_MAPPING_START_EVENT) {
      span.kind = Span::Kind::kMap;
      span.anchor = text_of(event_.data.mapping_start.anchor);
      span.is_flow = event_.data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
      read_parts(span);
    }
    return span;
  }

  void read_parts(Span& span) {
    while (next() != YAML_SEQUENCE_END_EVENT && event_.type != YAML_MAPPING_END_EVENT)
      span.parts.push_back(read_value());
    // Without a bracket, libyaml's end is wherever the next value begins.
    const size_t end = offset_of(event_.end_mark);
    span.end = end > offset_of(event_.start_mark) ? end : span.parts.back().end;
  }

  std::string_view text_;
  size_t at_ = 0;
  size_t characters_ = 0;  // before `at_`
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

}  // namespace

size_t Span::find(std::string_view key) const {
  size_t place = 0;
  while (place < parts.size() &&
         (parts[place].kind != Kind::kText || lower_case(trimmed(parts[place].text)) != lower_case(key)))
    place += 2;
  return std::min(place, parts.size());
}

Span outline_of(std::string_view text) { return Outliner(text).read_document(); }

}  // namespace shortpipe::config
