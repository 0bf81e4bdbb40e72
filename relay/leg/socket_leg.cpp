#include "relay/leg/socket_leg.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "os/congestion.hpp"
#include "os/netlink.hpp"
#include "os/socket.hpp"
#include "os/tcp_counts.hpp"
#include "relay/marks.hpp"
#include "runtime/connector.hpp"

namespace shortpipe::relay {

using tunnel::Cause;

// What a slow reader has not taken waits in the relay, where it is counted and holds the sender back.
constexpr int kUnsentLimit = 256 * 1024;
constexpr ssize_t kBulkWrite = 16 * 1024;
// Many connections are over by then, and are spared the system calls that only a longer one needs.
constexpr Duration kSettlingTime = 100ms;

namespace {

tcp_info info_of(const os::Fd& socket) {
  tcp_info info{};
  socklen_t size = sizeof info;
  getsockopt(socket.get(), IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

Duration round_trip(const os::Fd& socket) { return Duration(info_of(socket).tcpi_rtt); }

struct Scattered {
  template <class Piece>
  explicit Scattered(std::span<const Piece> pieces) {
    for (const Piece& piece : pieces) {
      vectors[message.msg_iovlen++] = {const_cast<uint8_t*>(piece.data()), piece.size()};
      size += std::ssize(piece);
    }
  }

  std::array<iovec, tunnel::Leg::kMostPieces> vectors;
  msghdr message{.msg_iov = vectors.data()};
  ssize_t size = 0;
};

}  // namespace

void prepare_leg_socket(const os::Fd& socket) {
  os::set_reset_on_close(socket, true);
  os::set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  os::set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kUnsentLimit);
  // Otherwise the kernel takes an urgent byte out of the stream.
  os::set_option(socket, SOL_SOCKET, SO_OOBINLINE, 1);
}

bool put_behind_tun(const os::Fd& socket) {
  return os::set_option(socket, IPPROTO_IP, IP_TRANSPARENT, 1) &&
         os::set_option(socket, SOL_SOCKET, SO_MARK, kFromLegMark) &&
         os::set_option(socket, SOL_SOCKET, SO_BINDTOIFINDEX, os::kLoopbackDevice);
}

bool SocketLeg::is_open_in_kernel() const {
  return watch_ && watch_->fd() && info_of(watch_->fd()).tcpi_state != TCP_CLOSE;
}

void SocketLeg::adopt(os::Fd connected, int error) {
  watch_.emplace(loop_, std::move(connected));
  on_connected(error);
}

void SocketLeg::await_connection(os::Fd connecting) {
  watch_.emplace(loop_, std::move(connecting)).wait(Watch::kWritable, [this] {
    const int error = os::take_error(watch_->fd());
    if (error == 0) watch_for_data();
    error == 0 || failed_after_connecting(error) ? on_connected(error) : fail_to_connect(error);
  });
}

void SocketLeg::on_connected(int error) {
  connected_ = true;
  error == 0 ? settling_.start(kSettlingTime, [this] { settle(); }) : note_error(error);
  notify();
}

void SocketLeg::probe() {
  if (!connected_ || failure_ || !watch_->fd() || std::exchange(probing_, true)) return;
  os::set_keepalive(watch_->fd(), 1s, 1s, 8);
  settling_.start(2s, [this] { settle(); });
}

void SocketLeg::settle() {
  probing_ = false;
  settled_ = true;
  // Finds an end host that has vanished, after about four minutes.
  os::set_keepalive(watch_->fd(), 120s, 15s, 8);
  watch_for_error();
}

void SocketLeg::watch_for_data() {
  readable_ = false;
  watch_->wait(Watch::kReadable, [this] {
    readable_ = true;
    notify();
  });
}

void SocketLeg::fail_to_connect(int error) {
  switch (error) {
    case ECONNREFUSED:
      failure_ = Cause::kRefused;
      break;
    case EHOSTUNREACH:
    case EHOSTDOWN:
      failure_ = Cause::kHostUnreachable;
      break;
    case ENETUNREACH:
      failure_ = Cause::kNetworkUnreachable;
      break;
    case EACCES:
    case EPERM:
      failure_ = Cause::kProhibited;
      break;
    case ETIMEDOUT:
      failure_ = Cause::kTimedOut;
      break;
    default:
      failure_ = Cause::kOverloaded;
  }
  notify();
}

// The kernel reports an error once, and after that a read sees a plain end of file. Only EPIPE means that
// the peer's FIN came before its reset, so that the end of file is true.
void SocketLeg::note_error(int error) {
  if (error != EPIPE) cut_short_ = true;
  failure_ = Cause::kAborted;
}

// A flow that is held back neither reads nor writes, but must still learn of a reset.
void SocketLeg::watch_for_error() {
  watch_->wait(Watch::kError, [this] {
    // This leaves the error in place for `read`. Urgent data and a finished connection also wake the wait.
    pollfd state{.fd = watch_->fd().get(), .events = POLLPRI};
    poll(&state, 1, 0);
    if ((state.revents & POLLERR) != 0) {
      failure_ = Cause::kAborted;
      notify();
    } else {
      // Waiting again would spin until the byte is read.
      at_urgent_byte_ = (state.revents & POLLHUP) == 0;
    }
  });
}

void SocketLeg::notify() const {
  if (on_ready) on_ready();
}

tunnel::Leg::Read SocketLeg::read(std::span<const Space> pieces) {
  if (!readable()) return {};
  Scattered into(pieces);
  const ssize_t size = recvmsg(watch_->fd().get(), &into.message, 0);
  if (size == 0) return {.end = cut_short_ ? End::kAborted : End::kFinished};
  if (size < 0 && (errno != EAGAIN || failure_)) {
    note_error(ECONNRESET);
    return {.end = End::kAborted};
  }
  if (size > 0 && std::exchange(at_urgent_byte_, false)) watch_for_error();
  if (size < into.size) watch_for_data();
  return {.size = static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// Left alone, the kernel grows the buffer to megabytes, which an upload then runs ahead by. The size only
// rises, since a window cannot be taken back. Without the privilege to force it, it is left alone.
void SocketLeg::expect_rate(Rate rate) {
  if (expected_ && rate <= *expected_ * 1.5) return;
  expected_ = rate;

  os::force_receive_buffer(watch_->fd(),
                           std::clamp(rate * (4 * round_trip(watch_->fd()) + 8ms), 128_KiB, 8_MiB));
}

size_t SocketLeg::write(std::span<const ByteView> pieces) {
  if (!writable_ || failure_) return 0;
  const Scattered offered(pieces);
  // A LAN repairs losses at once, so CUBIC is enough. BBR would cost a pacing timer for each super-packet.
  if (offered.size >= kBulkWrite && !std::exchange(wrote_bulk_, true) && round_trip(watch_->fd()) < 2ms) {
    os::set_congestion_control(watch_->fd().get(), "cubic");
  }
  const ssize_t size = sendmsg(watch_->fd().get(), &offered.message, MSG_NOSIGNAL);
  if (size < 0 && errno != EAGAIN) {
    note_error(errno);
  } else if (size < offered.size) {
    writable_ = false;
    watch_->wait(Watch::kWritable, [this] {
      writable_ = true;
      notify();
    });
  }
  return static_cast<size_t>(std::max<ssize_t>(size, 0));
}

void SocketLeg::finish_writing() {
  if (shutdown(watch_->fd().get(), SHUT_WR) != 0) failure_ = Cause::kAborted;
}

size_t SocketLeg::unacknowledged() const {
  int bytes = 0;
  ioctl(watch_->fd().get(), SIOCOUTQ, &bytes);
  return static_cast<size_t>(bytes);
}

tunnel::Leg::Health SocketLeg::health() const {
  const os::TcpCounts counts = os::tcp_counts(socket());
  return {counts.arrived_out_of_order, counts.window_closed_for};
}

std::vector<uint8_t> SocketLeg::describe(ParcelWriter& parcel) {
  LegState state{.failure = failure_,
                 .expected = expected_,
                 .connected = connected_,
                 .settled = settled_ && !probing_,
                 .wrote_bulk = wrote_bulk_,
                 .cut_short = cut_short_};
  if (watch_ && watch_->fd()) state.socket = parcel.enclose(watch_->fd().get());
  describe_kind(state);
  std::vector<uint8_t> bytes;
  tunnel::Writer out(bytes);
  state.fields(out);
  return bytes;
}

void SocketLeg::resume(const LegState& state, Inheritance& inheritance) {
  failure_ = state.failure;
  expected_ = state.expected;
  settled_ = state.settled;
  wrote_bulk_ = state.wrote_bulk;
  cut_short_ = state.cut_short;
  if (!state.socket) return;
  os::Fd socket = inheritance.take(*state.socket);
  if (!state.connected && !failure_) return await_connection(std::move(socket));
  watch_.emplace(loop_, std::move(socket));
  connected_ = state.connected;
  if (!failure_) settled_ ? watch_for_error() : settling_.start(kSettlingTime, [this] { settle(); });
}

void SocketLeg::close() {
  settling_.cancel();
  os::set_reset_on_close(watch_->release(), false);
}

}  // namespace shortpipe::relay
