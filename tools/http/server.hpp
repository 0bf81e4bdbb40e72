#pragma once

#include <functional>
#include <memory>
#include <string>

#include "os/fd.hpp"

namespace shortpipe::tools::http {

struct Request {
  std::string_view path;  // without its query
  std::string_view host;  // without its port or brackets; empty if the client named none
};

using Body = std::shared_ptr<const std::string>;
Body make_body(std::string text);

struct Response {
  unsigned status = 200;
  std::string_view content_type;
  Body body;

  static Response plain(unsigned status, const std::string& line);
};

// Answers GET and HEAD on a thread of its own, which takes only a small share of a core whatever clients do.
class Server {
 public:
  using Handler = std::function<Response(const Request&)>;

  // The handler runs on the server's thread.
  Server(os::Fd listening, Handler handler);
  ~Server();

  int descriptor() const { return descriptor_; }

  // Runs the task on the server's thread, between requests.
  void post(std::function<void()> task);

 private:
  class Thread;
  int descriptor_;
  std::unique_ptr<Thread> thread_;
};

}  // namespace shortpipe::tools::http
