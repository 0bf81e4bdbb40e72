#include "runtime/http_head.hpp"

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>

namespace shortpipe {
namespace {

namespace http = boost::beast::http;
using State = HttpHead::State;

template <bool kIsRequest>
HttpHead parse(std::string_view start) {
  start = start.substr(0, HttpHead::kLongest);
  http::parser<kIsRequest, http::empty_body> parser;
  parser.header_limit(HttpHead::kLongest);
  parser.skip(true);
  boost::beast::error_code error;
  const size_t size = parser.put(boost::asio::buffer(start), error);
  if (error == http::error::need_more || error == http::error::header_limit)
    return {start.size() < HttpHead::kLongest ? State::kIncomplete : State::kTooLong};
  if (error) return {State::kMalformed};
  if constexpr (kIsRequest) {
    return {State::kWhole, size, std::string(parser.get().method_string()),
            std::string(parser.get().target())};
  } else {
    return {.state = State::kWhole, .size = size, .status = parser.get().result_int()};
  }
}

}  // namespace

HttpHead HttpHead::of_request(std::string_view start) { return parse<true>(start); }
HttpHead HttpHead::of_response(std::string_view start) { return parse<false>(start); }

}  // namespace shortpipe
