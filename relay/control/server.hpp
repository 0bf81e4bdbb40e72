#pragma once

#include <list>

#include "relay/listener.hpp"

namespace shortpipe::relay {

// Answers on the control socket without ever blocking the loop.
class ControlServer {
 public:
  using Answer = std::function<std::string(std::string_view request)>;

  ControlServer(Loop& loop, std::string path, Answer answer);
  ~ControlServer();

 private:
  struct Client {
    Client(Loop& loop, os::Fd socket) : watch(loop, std::move(socket)), deadline(loop) {}
    Watch watch;
    Timer deadline;
    std::string text;  // the request, and then the answer
    size_t written = 0;
  };
  using Place = std::list<Client>::iterator;

  void read(Place client);
  void write(Place client);

  std::string path_;
  Answer answer_;
  std::list<Client> clients_;
  Listener listener_;
};

}  // namespace shortpipe::relay
