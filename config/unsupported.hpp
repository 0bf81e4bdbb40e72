#pragma once

#include <string_view>

namespace shortpipe::config {

enum class Section { kFile, kNode, kSegment, kSentBy, kLab, kClass, kRule, kMatch, kForward };

// A setting of the file format that this release lacks. It is refused, so that no file seems to do what
// it does not.
struct Unsupported {
  Section section;
  std::string_view key;
  std::string_view except;  // the value that says what happens anyway, and so is accepted
  std::string_view only;    // if set, just this value is refused, and the key is otherwise supported
};

inline constexpr Unsupported kUnsupported[] = {
    {Section::kSegment, "transport", "tcp"},
    {Section::kSegment, "fec", "off"},
    {.section = Section::kSegment, .key = "congestion", .only = "fixed"},
    {Section::kSentBy, "fec", "off"},
    {.section = Section::kSentBy, .key = "congestion", .only = "fixed"},
};

}  // namespace shortpipe::config
