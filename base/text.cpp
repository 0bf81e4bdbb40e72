#include "base/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

namespace shortpipe {
namespace {

constexpr size_t kMaxQuotedBytes = 70;
constexpr size_t kMaxListedChoices = 16;

// Gives up, with `enough`, once the distance cannot be less.
size_t edit_distance(std::string_view a, std::string_view b, size_t enough) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t best = std::min({row[i] + 1, row[i - 1] + 1, diagonal + (letter == b[i - 1] ? 0 : 1)});
      diagonal = std::exchange(row[i], best);
    }
    if (std::ranges::min(row) >= enough) return enough;
  }
  return row.back();
}

}  // namespace

size_t find_private_key(std::string_view text) {
  // A file may well be named shortpipe-private-key, so a run of base64 must follow.
  constexpr size_t kTellingLength = 20;
  constexpr std::string_view kBase64 = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  size_t start = text.find(kPrivateKeyPrefix);
  for (; start != std::string_view::npos; start = text.find(kPrivateKeyPrefix, start + 1)) {
    const std::string_view run = text.substr(start + kPrivateKeyPrefix.size(), kTellingLength);
    if (run.size() == kTellingLength && run.find_first_not_of(kBase64) == std::string_view::npos) break;
  }
  return start;
}

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lower;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string printable(std::string_view text) {
  const size_t secret = find_private_key(text);
  std::string shown;
  for (const unsigned char byte : text.substr(0, secret)) {
    if (byte < 0x20 || byte == 0x7f) {
      shown += fmt::format("\\x{:02x}", byte);
    } else {
      shown += static_cast<char>(byte);
    }
  }
  return secret == std::string::npos ? shown : shown + "(a private key)";
}

std::string quote(std::string_view text) {
  const std::string shown = printable(text);
  if (shown.size() <= kMaxQuotedBytes) return fmt::format("'{}'", shown);
  size_t end = kMaxQuotedBytes;
  while (end > 0 && (shown[end] & 0xc0) == 0x80) --end;  // not inside a UTF-8 character
  return fmt::format("'{}...'", shown.substr(0, end));
}

std::string suggest(std::string_view typed, const std::vector<std::string_view>& choices) {
  const std::string wanted = lower_case(typed.substr(0, kMaxQuotedBytes));
  std::string_view nearest;
  size_t least = std::clamp<size_t>(wanted.size() / 2, 1, 3) + 1;
  for (const std::string_view choice : choices) {
    const size_t distance = edit_distance(wanted, lower_case(choice.substr(0, kMaxQuotedBytes)), least);
    if (distance < least && distance < wanted.size()) {
      least = distance;
      nearest = choice;
    }
  }
  if (!nearest.empty()) return fmt::format("; did you mean {}?", quote(nearest));
  if (choices.size() > kMaxListedChoices) return "";
  std::string listed;
  for (const std::string_view choice : choices) {
    listed += (listed.empty() ? "; expected one of: " : ", ") + printable(choice);
  }
  return listed;
}

}  // namespace shortpipe
