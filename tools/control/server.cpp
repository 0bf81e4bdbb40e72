#include "tools/control/server.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include "tools/control/socket.hpp"

namespace shortpipe::tools {

constexpr size_t kMaxClients = 64;
constexpr size_t kMaxRequest = 256;
// To ask and to read the answer. Each line of a slow answer that the client takes renews it.
constexpr Duration kClientLimit = 10s;

class ControlServer::Client : public Reply {
 public:
  Client(ControlServer& server, Loop& loop, os::Fd socket)
      : server_(server), watch_(loop, std::move(socket)), deadline_(loop) {
    leave_in(kClientLimit);
    watch_.wait(Watch::kReadable, [this] { read(); });
  }

  void send(std::string_view line) override { put(std::string(line) + '\n', false); }
  void append(std::string_view text) override { put(text, false); }
  void close() override { put({}, true); }
  void finish(std::string_view line) override { put(std::string(line) + '\n', true); }
  const os::Fd& connection() const override { return watch_.fd(); }

 private:
  void leave_in(Duration delay) {
    deadline_.start(delay, [this] {
      server_.clients_.remove_if([this](const Client& client) { return &client == this; });
    });
  }

  void drop() {
    finished_ = true;
    leave_in(0s);
  }

  void read() {
    std::array<char, kMaxRequest> buffer{};
    const ssize_t size = recv(watch_.fd().get(), buffer.data(), buffer.size() - request_.size(), 0);
    if (size == 0 || (size < 0 && errno != EAGAIN)) return drop();
    if (size > 0) request_.append(buffer.data(), static_cast<size_t>(size));
    const size_t end = request_.find('\n');
    if (end == std::string::npos) return watch_.wait(Watch::kReadable, [this] { read(); });
    request_.resize(end);
    if (server_.start_job_) job_ = server_.start_job_(request_, *this);
    if (!job_) return put(server_.answer_(request_), true);
    // A hang-up, as opposed to the end of input: a client may shut its sending side and still listen.
    watch_.wait(Watch::kError, [this] { drop(); });
  }

  void put(std::string_view text, bool last) {
    if (finished_) return;
    finished_ = last;
    output_ += text;
    write();
  }

  void write() {
    const std::string_view rest = std::string_view(output_).substr(written_);
    const ssize_t size = ::send(watch_.fd().get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (size < 0 && errno != EAGAIN) return drop();
    written_ += static_cast<size_t>(std::max<ssize_t>(size, 0));
    if (written_ < output_.size()) return watch_.wait(Watch::kWritable, [this] { write(); });
    output_.clear();
    written_ = 0;
    leave_in(finished_ ? 0s : kClientLimit);
  }

  ControlServer& server_;
  Watch watch_;
  Timer deadline_;
  std::string request_;
  std::string output_;
  size_t written_ = 0;
  bool finished_ = false;
  std::unique_ptr<Job> job_;
};

static os::Fd inherit_or_listen(relay::Inheritance& inheritance, const std::string& path) {
  const tunnel::Record* record = inheritance.find(tunnel::Record::kControlSocket);
  if (record == nullptr) return listen_for_control(path);
  uint32_t place = 0;
  record->read(place);
  return inheritance.take(place);
}

ControlServer::ControlServer(Loop& loop, std::string path, relay::Inheritance& inheritance, Answer answer,
                             StartJob start_job)
    : path_(std::move(path)),
      owns_path_(inheritance.empty()),
      answer_(std::move(answer)),
      start_job_(std::move(start_job)),
      listener_(loop, inherit_or_listen(inheritance, path_), [this, &loop](os::Fd socket, const Endpoint&) {
        if (clients_.size() < kMaxClients) clients_.emplace_back(*this, loop, std::move(socket));
      }) {}

ControlServer::~ControlServer() {
  if (owns_path_) unlink(path_.c_str());
}

void ControlServer::describe(tunnel::ParcelWriter& parcel) const {
  parcel.add(tunnel::Record::kControlSocket, parcel.enclose(listener_.fd().get()));
}

}  // namespace shortpipe::tools
