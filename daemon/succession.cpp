#include "daemon/succession.hpp"

#include <unistd.h>

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "daemon/handover.hpp"
#include "runtime/log.hpp"
#include "runtime/service_manager.hpp"

namespace shortpipe::daemon {

namespace json = boost::json;

struct Succession::Client : tools::Job {
  Client(Succession& its_home, tools::Reply& its_reply) : home(its_home), reply(its_reply) {
    home.client_ = &reply;
  }
  ~Client() override {
    if (home.client_ == &reply) home.client_ = nullptr;
  }

  Succession& home;
  tools::Reply& reply;
};

std::unique_ptr<tools::Job> Succession::start_job(std::string_view request, tools::Reply& reply) {
  if (request == "upgrade") return upgrade(reply);
  if (!request.starts_with(kTakeOverRequest)) return nullptr;
  answer_take_over(request, reply.connection());
  reply.close();
  return std::make_unique<tools::Job>();
}

std::unique_ptr<tools::Job> Succession::upgrade(tools::Reply& reply) {
  try {
    if (node_.is_leaving()) throw std::runtime_error("this node is stopping");
    if (successor_) throw std::runtime_error("an upgrade is already under way");
    if (getpid() == 1) {
      throw std::runtime_error(
          "the daemon is its container's first process, so the container would end with it; "
          "start a new container with `run --take-over` instead");
    }
    successor_.emplace(loop_, invocation_,
                       [this](const Successor::Failure& failure) { fail_upgrade(failure); });
  } catch (const std::exception& error) {
    reply.finish(json::serialize(json::object{{"error", std::string("not upgraded: ") + error.what()}}));
    return std::make_unique<tools::Job>();
  }
  log::info("upgrading to {}", invocation_.path);
  auto client = std::make_unique<Client>(*this, reply);
  reassure_client();
  return client;
}

void Succession::reassure_client() {
  if (client_ == nullptr) return;
  client_->send(R"({"progress":{}})");
  reassure_.start(2s, [this] { reassure_client(); });
}

void Succession::fail_upgrade(const Successor::Failure& failure) {
  note_failure(failure.why);
  json::object answer{{"error", "not upgraded, so the old process goes on: " + failure.why}};
  if (failure.is_bad_input) answer["bad_input"] = true;
  if (client_ != nullptr) std::exchange(client_, nullptr)->finish(json::serialize(answer));
  successor_.reset();
}

void Succession::note_failure(const std::string& why) {
  ++node_.counters().handovers_failed;
  log::warn("not handed over, so this process goes on: {}", why);
}

void Succession::answer_take_over(std::string_view request, const os::Fd& connection) {
  if (node_.is_leaving()) return refuse_hand_over(connection, "it is stopping");
  const Bequest bequest = hand_over(connection, request, node_.settings().self, parts_.describe);
  if (bequest.successor) leave(*bequest.successor);
  node_.set_time(clock_now());
  parts_.go_on(bequest.was_changing);
  successor_ ? successor_->note(bequest.failure) : note_failure(bequest.failure);
}

// With no destructor, since those would undo the host's set-up.
void Succession::leave(int successor) {
  parts_.let_go();
  const size_t flows = node_.snapshot().flows;
  log::info("handed over to process {}, with {} flow(s)", successor, flows);
  if (successor_) service_manager::report_successor(successor);
  if (client_ != nullptr)
    client_->finish(json::serialize(json::object{{"pid", successor}, {"flows", flows}}));
  log::flush();
  _exit(0);
}

}  // namespace shortpipe::daemon
