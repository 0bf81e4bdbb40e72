#include "relay/quic/quic_lane.hpp"

#include <net/if.h>

#include "relay/quic/connection.hpp"
#include "relay/quic/convert.hpp"
#include "tunnel/limits.hpp"

namespace shortpipe::relay::quic {
namespace {

// A short header with the longest packet number, the seal, and a DATAGRAM frame's type and length.
constexpr size_t kDatagramOverhead = 1 + sizeof(ConnectionId) + 4 + 16 + 3;
constexpr size_t kStreamOverhead = kDatagramOverhead + 4;
constexpr uint64_t kStreamsForUrgent = 1024;
// Urgent bytes that may wait, beyond those that can leave at once.
constexpr uint64_t kUrgentBacklog = 8 * 1024;

class QuicLane final : public SecureLane, public PortUser {
 public:
  QuicLane(Shared& shared, os::Fd socket, const Endpoint& remote, Duration patience, Owner& owner)
      : SecureLane(shared.loop, owner, std::max(kHandshakeLimit, 4 * patience)),
        shared_(shared),
        own_port_(
            std::in_place, shared, std::move(socket),
            // A reset has no identifier.
            Port::Handlers{[this](const os::UdpPath& path, ByteView packet) { on_packet(path, packet); },
                           [this](int error) { on_socket_error(error); }}),
        port_(*own_port_),
        connection_(shared, port_, *this, {{remote.address.family}, remote}, nullptr, key_check()),
        answer_by_(shared.now + patience) {
    os::report_udp_errors(port_.fd(), true);
    shared.users.push_back(this);
  }

  QuicLane(Shared& shared, const Caller& caller, Owner& owner)
      : SecureLane(shared.loop, owner),
        shared_(shared),
        port_(caller.port),
        connection_(shared, port_, *this, caller.path, &caller, key_check()) {
    shared.users.push_back(this);
  }

  ~QuicLane() override {
    std::erase(shared_.users, this);
    LibraryPath path;
    if (const ngtcp2_ssize size = connection_.write_farewell(path.get(), shared_.writer.space()); size > 0) {
      shared_.writer.add(static_cast<size_t>(size));
      port_.send(path.read(), interface_);
    }
  }

  Transport transport() const override { return Transport::kQuic; }
  bool bind_to_interface(const std::string& name) override {
    return (interface_ = if_nametoindex(name.c_str())) != 0;
  }

  // Frames are taken only as they can leave, so that until then they wait in the segment's fair queue.
  bool has_room() const override {
    return streams_left() > kStreamsForUrgent && outbox().held() < most_held_ &&
           outbox().unsent() < connection_.controller.allowance();
  }
  bool has_urgent_room() const override {
    return streams_left() > 0 && outbox().held() < most_held_ + tunnel::kMaxExpressBacklog &&
           outbox().unsent_urgent() < kUrgentBacklog + connection_.controller.allowance();
  }
  void send(const tunnel::Frame& frame) override { open_stream(frame, false); }
  void send_urgent(const tunnel::Frame& frame) override { open_stream(frame, true); }
  bool has_delivered_all() const override { return outbox().held() == 0; }
  size_t datagram_size() const override { return packet_size() - kDatagramOverhead; }
  void send_datagram(ByteView datagram) override { connection_.outbox.add_datagram(datagram); }

  void flush() override {
    if (outbox().unsent() > 0) write_packets();
  }

  tunnel::LaneCounters measure() const override {
    tunnel::LaneCounters counters = connection_.controller.measure();
    counters.received_bytes = connection_.received_bytes;
    counters.unsent = Bytes{outbox().unsent()};
    counters.segment_size = static_cast<uint32_t>(packet_size() - kStreamOverhead);
    return counters;
  }

  void apply(const tunnel::LaneSettings& settings) override {
    connection_.controller.apply(settings);
    ngtcp2_conn_set_keep_alive_timeout(connection_.get(), to_library(settings.keep_alive));
    most_held_ = settings.send_buffer.value_or(tunnel::kMostQuicInFlight).count;
  }

 private:
  crypto::TlsSession::KeyCheck key_check() {
    return [this](const PublicKey& key) { return owner().is_welcome(key); };
  }
  const Outbox& outbox() const { return connection_.outbox; }
  uint64_t streams_left() const { return closed() ? 0 : ngtcp2_conn_get_streams_uni_left(connection_.get()); }
  size_t packet_size() const {
    return connection_.controller.forbids_large_packets()
               ? SizeGuard::kSafeSize
               : ngtcp2_conn_get_path_max_tx_udp_payload_size(connection_.get());
  }

  void fail(ngtcp2_ssize error) {
    const auto [fault, why] = connection_.explain(static_cast<int>(error));
    close(fault, why);
  }

  // Anyone can forge an ICMP error, so they count only until the peer has answered.
  void on_socket_error(int error) {
    if (answer_by_) close(Fault::kUnreachable, std::strerror(error));
  }

  void open_stream(const tunnel::Frame& frame, bool urgent) {
    int64_t stream = 0;
    if (const int error = ngtcp2_conn_open_uni_stream(connection_.get(), &stream, nullptr))
      return fail(error);
    connection_.outbox.add(stream, frame, urgent);
  }

  void on_packet(const os::UdpPath& path, ByteView packet) override {
    if (closed()) return;
    connection_.controller.on_read(packet.size());
    LibraryPath library_path(own_port_ ? os::UdpPath{{path.remote.address.family}, path.remote} : path);
    const ngtcp2_tstamp now = to_library(clock_now());
    if (const int error = ngtcp2_conn_read_pkt(connection_.get(), library_path.get(), nullptr, packet.data(),
                                               packet.size(), now))
      return fail(error);
    if (std::exchange(answer_by_, std::nullopt)) os::report_udp_errors(port_.fd(), false);
    has_news_ = true;
    if (!secured_ && ngtcp2_conn_get_handshake_completed(connection_.get()) != 0) {
      secured_ = true;
      owner().on_secured();
    }
    if (secured_) hand_over();
  }

  // Only once the library has returned, since the owner may answer at once.
  void hand_over() {
    if (const char* error = connection_.inbox.error())
      close(Fault::kBadFrame, std::string("it sent ") + error);
    for (tunnel::Frame& frame : connection_.inbox.take_frames()) {
      if (!closed()) owner().on_frame(std::move(frame));
    }
    for (DatagramQueue& datagrams = connection_.datagrams; !datagrams.empty(); datagrams.pop()) {
      if (!closed()) owner().on_datagram(datagrams.front());
    }
  }

  std::optional<Time> serve() override {
    if (answer_by_ && *answer_by_ <= shared_.now)
      close(Fault::kUnreachable, "no answer: the host is down, or UDP is blocked");
    if (closed()) return std::nullopt;
    if (expiry() <= shared_.now) {
      if (const int error = ngtcp2_conn_handle_expiry(connection_.get(), to_library(clock_now())))
        fail(error);
      has_news_ = true;
    }
    if (has_news_ || (held_back_ && connection_.controller.allowance() > 0)) write_packets();
    return earlier(earlier(expiry(), answer_by_), connection_.controller.deadline());
  }

  Time expiry() const { return time_of(ngtcp2_conn_get_expiry(connection_.get())); }

  void write_packets() {
    if (closed()) return;
    has_news_ = false;
    Controller& controller = connection_.controller;
    os::UdpWriter& writer = shared_.writer;
    const size_t usual_size = packet_size();
    const size_t most = controller.forbids_large_packets() ? usual_size : os::UdpWriter::kLargest;
    const ngtcp2_tstamp now = to_library(clock_now());
    LibraryPath library_path;
    os::UdpPath path;
    for (;;) {
      held_back_ = controller.allowance() == 0;
      const bool open =
          !held_back_ || (outbox().unsent_urgent() > 0 && controller.allows_urgent(outbox().unsent_urgent()));
      controller.set_gate(open);
      const Outbox::Packet packet{connection_.get(), library_path.get(), writer.space().first(most), now,
                                  open && outbox().unsent() > 0 && controller.take_stamp()};
      const ngtcp2_ssize result =
          open ? connection_.outbox.write(packet, usual_size - kDatagramOverhead, !held_back_)
               : Outbox::write_nothing_new(packet);
      if (result < 0) fail(result);
      if (result <= 0) break;
      const auto size = static_cast<size_t>(result);
      controller.on_written(size);
      // While a new address is being checked, packets go to two.
      if (const os::UdpPath wanted = library_path.read(); wanted != path) {
        port_.send(std::exchange(path, wanted), interface_);
        std::memmove(writer.space().data(), packet.space.data(), size);
      }
      writer.add(size, size > usual_size);
      if (writer.is_full()) port_.send(path, interface_);
    }
    port_.send(path, interface_);
    controller.on_paused(!held_back_);
  }

  Shared& shared_;
  std::optional<Port> own_port_;
  Port& port_;
  Connection connection_;
  std::optional<Time> answer_by_;
  unsigned interface_ = 0;
  uint64_t most_held_ = tunnel::kMostQuicInFlight.count;
  bool secured_ = false;
  bool has_news_ = true;    // so the library may have something to send
  bool held_back_ = false;  // by the controller, when it last wrote
};

}  // namespace

std::unique_ptr<SecureLane> dial_lane(Shared& shared, os::Fd socket, const Endpoint& remote,
                                      Duration patience, SecureLane::Owner& owner) {
  return std::make_unique<QuicLane>(shared, std::move(socket), remote, patience, owner);
}

std::unique_ptr<SecureLane> accept_lane(Shared& shared, const Caller& caller, SecureLane::Owner& owner) {
  return std::make_unique<QuicLane>(shared, caller, owner);
}

}  // namespace shortpipe::relay::quic
