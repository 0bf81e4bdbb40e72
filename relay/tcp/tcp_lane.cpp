#include "relay/tcp/tcp_lane.hpp"

#include <sys/socket.h>

#include <cstring>

#include "os/congestion.hpp"
#include "os/socket.hpp"

namespace shortpipe::relay {

// More would fall out of the CPU's cache before the kernel copies it.
constexpr uint64_t kLargestWrite = 256 * 1024;
constexpr size_t kRecordSize = 16 * 1024;

TcpLane::TcpLane(Shared& shared, os::Fd socket, crypto::TlsSession::Role role, Owner& owner)
    : SecureLane(shared.loop, owner),
      shared_(shared),
      watch_(shared.loop, std::move(socket)),
      family_(os::local_endpoint(watch_.fd()).address.family),
      tls_(shared.identity, role, [&owner](const PublicKey& key) { return owner.is_welcome(key); }),
      decoder_(shared.memory) {
  settle_lane_socket(watch_.fd());
  take({});
  watch_.wait(Watch::kReadable, [this] { read_some(); });
}

bool TcpLane::bind_to_interface(const std::string& name) {
  return relay::bind_to_interface(watch_.fd(), name);
}

void TcpLane::read_some() {
  if (closed()) return;
  const ssize_t size = recv(watch_.fd().get(), shared_.ciphertext.data(), shared_.ciphertext.size(), 0);
  if (size == 0 || (size < 0 && errno != EAGAIN)) {
    return close(secured_ ? Fault::kClosed : Fault::kBadHandshake,
                 size == 0 ? "it closed the connection" : std::strerror(errno));
  }
  if (size > 0) take(ByteView(shared_.ciphertext).first(static_cast<size_t>(size)));
  watch_.wait(Watch::kReadable, [this] { read_some(); });
}

void TcpLane::take(ByteView ciphertext) {
  tls_.decrypt(ciphertext, [this](ByteView plaintext) { return take_plaintext(plaintext); });
  take_plaintext({});
  // The handshake's own messages, and the alert that tells the peer what was wrong.
  if (!blocked_) write_some();
  if (!tls_.failed()) return;
  close(tls_.refused_key() ? Fault::kUnknownKey
        : secured_         ? Fault::kClosed
                           : Fault::kBadHandshake,
        tls_.error());
}

bool TcpLane::take_plaintext(ByteView plaintext) {
  if (tls_.established() && !std::exchange(secured_, true)) owner().on_secured();
  while (!closed() && !plaintext.empty()) {
    if (std::optional<tunnel::Frame> frame = decoder_.next(plaintext)) owner().on_frame(std::move(*frame));
    if (decoder_.error() != nullptr) close(Fault::kBadFrame, std::string("it sent ") + decoder_.error());
  }
  return !closed();
}

bool TcpLane::has_room() const { return !blocked_ && !closed(); }

// Small frames are gathered into whole records. The middle of a large one is encrypted where it lies.
void TcpLane::send(const tunnel::Frame& frame) {
  std::vector<uint8_t>& record = shared_.plaintext;
  tunnel::encode_header(frame, record);
  ByteView body = frame.body.view();
  if (record.size() + body.size() >= kRecordSize) {
    const size_t top_up = kRecordSize - std::min(kRecordSize, record.size());
    record.insert(record.end(), body.begin(), body.begin() + static_cast<ptrdiff_t>(top_up));
    seal_record();
    const ByteView middle = body.subspan(top_up, (body.size() - top_up) / kRecordSize * kRecordSize);
    tls_.encrypt(middle);
    body = body.subspan(top_up + middle.size());
  }
  record.insert(record.end(), body.begin(), body.end());
  if (record.size() >= settings_.record_size.count) seal_record();
  if (tls_.output().size() >= std::min(settings_.unsent_limit.count / 2, kLargestWrite)) flush();
}

void TcpLane::seal_record() {
  tls_.encrypt(shared_.plaintext);
  shared_.plaintext.clear();
}

void TcpLane::flush() {
  seal_record();
  if (!blocked_) write_some();
}

void TcpLane::write_some() {
  std::vector<uint8_t>& output = tls_.output();
  if (output.empty()) return;
  const ssize_t size = ::send(watch_.fd().get(), &output[written_], output.size() - written_, MSG_NOSIGNAL);
  if (size < 0 && errno != EAGAIN) return close(Fault::kClosed, std::strerror(errno));
  written_ += static_cast<size_t>(std::max<ssize_t>(size, 0));
  blocked_ = written_ < output.size();
  if (blocked_) return watch_.wait(Watch::kWritable, [this] { write_some(); });
  output.clear();
  written_ = 0;
}

tunnel::LaneCounters TcpLane::measure() const { return measure_lane_socket(watch_.fd(), family_, packets_); }

void TcpLane::restart_congestion_control() {
  // Setting the same algorithm again would do nothing, and every kernel allows Reno.
  os::set_congestion_control(watch_.fd().get(), "reno");
  os::set_congestion_control(watch_.fd().get(), settings_.congestion);
}

void TcpLane::apply(const tunnel::LaneSettings& settings) {
  if (settings != settings_) tune_lane_socket(watch_.fd(), std::exchange(settings_, settings), settings);
}

}  // namespace shortpipe::relay
