#include "tools/http/server.hpp"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/span_body.hpp>
#include <boost/beast/http/write.hpp>
#include <thread>

#include "os/socket.hpp"
#include "tools/http/cpu_share.hpp"

namespace shortpipe::tools::http {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr size_t kMaxConnections = 64;
// Browsers send a loopback port the cookies of every other.
constexpr uint32_t kMaxRequestSize = 16 * 1024;
// To send a request and take its response, counted from the end of the last one.
constexpr Duration kExchangeLimit = 10s;
// Out of descriptors, accepting fails at once, and would spin.
constexpr Duration kAcceptPause = 100ms;

// The page may load only this server's own files, and no other page may frame it.
constexpr const char* kContentSecurityPolicy =
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

std::string_view host_of(std::string_view authority) {
  return authority.starts_with('[') ? authority.substr(1, authority.find(']') - 1)
                                    : authority.substr(0, authority.find(':'));
}

bool is_malformed(error_code error) {
  return error.category() == make_error_code(beast::error::bad_method).category() &&
         error != beast::error::end_of_stream;
}

// Lives for as long as it has a read or a write under way.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, const Server::Handler& handler)
      : socket_(std::move(socket)), handler_(handler) {}

  void read() {
    deadline_.expires_after(kExchangeLimit);
    deadline_.async_wait([weak = weak_from_this()](error_code cancelled) {
      if (const auto self = weak.lock(); self && !cancelled) self->close();
    });
    parser_.emplace().header_limit(kMaxRequestSize);
    beast::async_read_header(socket_, buffer_, *parser_,
                             [self = shared_from_this()](error_code error, size_t) { self->on_read(error); });
  }

  void close() {
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

  auto deadline() const { return deadline_.expiry(); }

 private:
  void on_read(error_code error) {
    if (error == beast::error::header_limit || error == beast::error::buffer_overflow)
      return write(Response::plain(431, "the request is too large"), false);
    if (is_malformed(error)) return write(Response::plain(400, "bad request: " + error.message()), false);
    if (error) return;

    const auto& request = parser_->get();
    if (request.method() != beast::verb::get && request.method() != beast::verb::head)
      return write(Response::plain(405, "this server is read-only"), false);
    if (!parser_->is_done()) return write(Response::plain(413, "a request may have no body"), false);
    const std::string_view target = request.target();
    write(handler_({target.substr(0, target.find('?')), host_of(request[beast::field::host])}),
          request.keep_alive());
  }

  void write(Response response, bool keep_alive) {
    body_ = std::move(response.body);
    message_ = {};
    message_.result(response.status);
    message_.keep_alive(keep_alive);
    message_.content_length(body_->size());
    message_.set(beast::field::content_type, response.content_type);
    message_.set(beast::field::allow, "GET, HEAD");
    message_.set(beast::field::cache_control, "no-store");
    message_.set("Content-Security-Policy", kContentSecurityPolicy);
    message_.set("X-Content-Type-Options", "nosniff");
    if (parser_->get().method() != beast::verb::head) message_.body() = {body_->data(), body_->size()};
    beast::async_write(socket_, message_, [self = shared_from_this(), keep_alive](error_code error, size_t) {
      if (!error) keep_alive ? self->read() : self->finish();
    });
  }

  // Closing with input unread would reset the connection, and the client might never see the response.
  void finish() {
    error_code ignored;
    std::ignore = socket_.shutdown(tcp::socket::shutdown_send, ignored);
    discard_input();
  }

  void discard_input() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kMaxRequestSize),
                            [self = shared_from_this()](error_code error, size_t) {
                              if (!error) self->discard_input();
                            });
  }

  tcp::socket socket_;
  const Server::Handler& handler_;
  asio::steady_timer deadline_{socket_.get_executor()};
  boost::beast::flat_buffer buffer_{kMaxRequestSize};
  std::optional<beast::request_parser<beast::empty_body>> parser_;
  Body body_;
  beast::response<beast::span_body<const char>> message_;
};

}  // namespace

Body make_body(std::string text) { return std::make_shared<const std::string>(std::move(text)); }

Response Response::plain(unsigned status, const std::string& line) {
  return {status, "text/plain; charset=utf-8", make_body(line + "\n")};
}

class Server::Thread {
 public:
  Thread(os::Fd listening, Handler handler) : handler_(std::move(handler)) {
    const bool is_v4 = os::local_endpoint(listening).address.is_v4();
    acceptor_.assign(is_v4 ? tcp::v4() : tcp::v6(), listening.release());
    accept();
    thread_ = std::thread([this] { run(); });
  }

  ~Thread() {
    context_.stop();
    thread_.join();
  }

  void post(std::function<void()> task) { asio::post(context_, std::move(task)); }

 private:
  void run() {
    CpuShare share;
    while (context_.run_one() > 0) {
      while (share.is_overspent() && !context_.stopped()) std::this_thread::sleep_for(10ms);
    }
  }

  void accept() {
    acceptor_.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        pause_.expires_after(kAcceptPause);
        return pause_.async_wait([this](error_code) { accept(); });
      }
      make_room();
      const auto connection = std::make_shared<Connection>(std::move(socket), handler_);
      connections_.push_back(connection);
      connection->read();
      accept();
    });
  }

  // The stalest gives way to the newcomer, so that idle clients cannot lock a health probe out.
  void make_room() {
    std::erase_if(connections_, [](const auto& connection) { return connection.expired(); });
    if (connections_.size() < kMaxConnections) return;
    const auto stalest = std::ranges::min_element(
        connections_, {}, [](const auto& connection) { return connection.lock()->deadline(); });
    stalest->lock()->close();
    connections_.erase(stalest);
  }

  Handler handler_;
  asio::io_context context_{BOOST_ASIO_CONCURRENCY_HINT_1};
  tcp::acceptor acceptor_{context_};
  asio::steady_timer pause_{context_};
  std::vector<std::weak_ptr<Connection>> connections_;
  std::thread thread_;
};

Server::Server(os::Fd listening, Handler handler)
    : descriptor_(listening.get()),
      thread_(std::make_unique<Thread>(std::move(listening), std::move(handler))) {}

Server::~Server() = default;

void Server::post(std::function<void()> task) { thread_->post(std::move(task)); }

}  // namespace shortpipe::tools::http
