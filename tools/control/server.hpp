#pragma once

#include <list>

#include "relay/inheritance.hpp"
#include "runtime/listener.hpp"
#include "tools/control/job.hpp"

namespace shortpipe::tools {

// Answers on the control socket without ever blocking the loop.
class ControlServer {
 public:
  using Answer = std::function<std::string(std::string_view request)>;
  // Is offered each request first. It returns null for one that `Answer` is to answer at once.
  using StartJob = std::function<std::unique_ptr<Job>(std::string_view request, Reply& reply)>;

  ControlServer(Loop& loop, std::string path, relay::Inheritance& inheritance, Answer answer,
                StartJob start_job = nullptr);
  ~ControlServer();

  void describe(tunnel::ParcelWriter& parcel) const;
  void on_taken_over() { owns_path_ = true; }

 private:
  class Client;

  std::string path_;
  bool owns_path_;
  Answer answer_;
  StartJob start_job_;
  std::list<Client> clients_;
  Listener listener_;
};

}  // namespace shortpipe::tools
