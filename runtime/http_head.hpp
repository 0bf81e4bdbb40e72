#pragma once

#include <string>
#include <string_view>

// The head of an HTTP/1 message, as both ends of a CONNECT need it. This keeps Beast out of other files.
namespace shortpipe {

struct HttpHead {
  static constexpr size_t kLongest = 8192;
  enum class State { kIncomplete, kWhole, kTooLong, kMalformed };

  static HttpHead of_request(std::string_view start);
  static HttpHead of_response(std::string_view start);

  State state{};
  size_t size = 0;  // of a whole one
  std::string method;
  std::string target;
  unsigned status = 0;
};

}  // namespace shortpipe
