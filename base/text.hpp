#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shortpipe {

// Every private key starts with this, so that a message can leave one out wherever it was pasted.
inline constexpr std::string_view kPrivateKeyPrefix = "shortpipe-private-";
size_t find_private_key(std::string_view text);  // where one starts, or npos

std::string lower_case(std::string_view text);
std::string_view trimmed(std::string_view text);
bool is_digits(std::string_view text);  // and not empty

// The user's text, fit for a message: without control characters or a private key.
std::string printable(std::string_view text);
// The same, cut to a readable length and in single quotes.
std::string quote(std::string_view text);

// "; did you mean 'x'?" if one of `choices` is a likely mend for `typed`, and otherwise the choices.
std::string suggest(std::string_view typed, const std::vector<std::string_view>& choices);

}  // namespace shortpipe
