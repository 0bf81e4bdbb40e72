#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <string>
#include <type_traits>
#include <vector>

#include "base/address.hpp"
#include "base/slice.hpp"
#include "tunnel/wire/ids.hpp"

// Big-endian fields. A message lists its fields once, in `fields(io)`, for reading and writing alike.
namespace shortpipe::tunnel {

template <class T>
concept Scalar = std::is_integral_v<T> || std::is_enum_v<T>;

inline constexpr double kMillionths = 1e6;  // the unit of a share

class Writer {
 public:
  explicit Writer(std::vector<uint8_t>& out) : out_(out) {}

  template <class... Fields>
  void operator()(const Fields&... fields) {
    (put(fields), ...);
  }
  void optional(const auto&... fields) { (put(fields), ...); }
  static constexpr bool is_reading() { return false; }

 private:
  template <Scalar T>
  void put(T value) {
    for (size_t shift = 8 * sizeof(T); shift > 0; shift -= 8) {
      out_.push_back(static_cast<uint8_t>(static_cast<uint64_t>(value) >> (shift - 8)));
    }
  }
  void put(Duration time) { put(static_cast<uint32_t>(std::min<int64_t>(time.count(), UINT32_MAX))); }
  void put(double share) { put(static_cast<uint32_t>(std::lround(share * kMillionths))); }
  void put(Bytes size) { put(size.count); }
  void put(Rate rate) { put(static_cast<uint64_t>(rate.bits_per_second)); }
  void put(const Endpoint& endpoint) {
    put(endpoint.address.family);
    for (const uint8_t octet : endpoint.address.bytes()) put(octet);
    put(endpoint.port);
  }
  // These are for parcels only.
  void put(Time time) { put(time.time_since_epoch().count()); }
  void put(const FlowId& flow) { (*this)(flow.origin, flow.incarnation, flow.number); }
  void put(const Account& account) { (*this)(account.traffic_class, account.host); }
  void put(const Chain& chain) {
    put(chain.nodes);
    for (size_t node = 0; node < chain.nodes.size(); ++node) put(chain.segment_after(node));
  }
  template <class Value>
  void put(const std::optional<Value>& value) {
    put(value.has_value());
    if (value) put(*value);
  }

  void put(ByteView bytes) {
    put(static_cast<uint16_t>(bytes.size()));
    out_.insert(out_.end(), bytes.begin(), bytes.end());
  }
  template <size_t kSize>
  void put(const std::array<uint8_t, kSize>& bytes) {
    std::ranges::copy(bytes, std::back_inserter(out_));
  }
  template <class List>
    requires requires(List list) { list.push_back({}); }
  void put(const List& list) {
    put(static_cast<uint16_t>(list.size()));
    for (const auto& item : list) put(item);
  }
  template <class Message>
    requires requires(Message message, Writer& io) { message.fields(io); }
  void put(Message message) {
    // A message within another has a size, so that it too can grow.
    std::vector<uint8_t> bytes;
    Writer inner(bytes);
    message.fields(inner);
    put(ByteView(bytes));
  }

  std::vector<uint8_t>& out_;
};

// Reading past the end yields zeros and clears `ok`, so callers check once.
class Reader {
 public:
  explicit Reader(ByteView in) : in_(in) {}

  template <class... Fields>
  void operator()(Fields&... fields) {
    (get(fields), ...);
  }
  // Fields at the end that an earlier release does not send. They then keep their values.
  void optional(auto&... fields) {
    if (!in_.empty()) (get(fields), ...);
  }
  static constexpr bool is_reading() { return true; }
  bool ok() const { return ok_; }
  ByteView rest() const { return in_; }

 private:
  template <Scalar T>
  void get(T& value) {
    ok_ = ok_ && in_.size() >= sizeof(T);
    uint64_t word = 0;
    if (ok_) {
      for (const uint8_t byte : in_.first(sizeof(T))) word = word << 8 | byte;
      in_ = in_.subspan(sizeof(T));
    }
    value = static_cast<T>(word);
  }
  template <Scalar T>
  T take() {
    T value;
    get(value);
    return value;
  }
  void get(Duration& time) { time = Duration(take<uint32_t>()); }
  void get(double& share) { share = std::min(take<uint32_t>() / kMillionths, 1.0); }
  void get(Bytes& size) { get(size.count); }
  void get(Rate& rate) { rate.bits_per_second = static_cast<double>(take<uint64_t>()); }
  void get(Endpoint& endpoint) {
    IpAddress& address = endpoint.address;
    get(address.family);
    ok_ = ok_ && (address.is_v4() || address.family == Family::kIpv6);
    for (uint8_t& octet : std::span(address.octets).first(address.bits() / 8)) get(octet);
    get(endpoint.port);
  }
  void get(Time& time) { time = Time(Duration(take<int64_t>())); }
  void get(FlowId& flow) { (*this)(flow.origin, flow.incarnation, flow.number); }
  void get(Account& account) { (*this)(account.traffic_class, account.host); }
  void get(Route& route) {
    const auto count = take<uint16_t>();
    ok_ = ok_ && count <= Route::kMaxSize;
    while (ok_ && route.size() < count) route.push_back(take<SegmentId>());
  }
  void get(Chain& chain) {
    get(chain.nodes);
    for (size_t node = 0; node < chain.nodes.size(); ++node) {
      std::string name;
      get(name);
      if (!name.empty()) chain.segments[node] = std::move(name);
    }
  }
  template <class Value>
  void get(std::optional<Value>& value) {
    value.reset();
    if (take<bool>()) get(value.emplace());
  }
  void get(ByteView& bytes) {
    const auto size = take<uint16_t>();
    ok_ = ok_ && size <= in_.size();
    if (!ok_) return;
    bytes = in_.first(size);
    in_ = in_.subspan(size);
  }
  template <size_t kSize>
  void get(std::array<uint8_t, kSize>& bytes) {
    for (uint8_t& byte : bytes) get(byte);
  }
  template <class List>
    requires requires(List list) { list.push_back({}); }
  void get(List& list) {
    for (auto count = take<uint16_t>(); ok_ && count > 0; --count) {
      list.push_back({});
      get(list.back());
    }
  }
  template <class Message>
    requires requires(Message message, Reader& io) { message.fields(io); }
  void get(Message& message) {
    ByteView bytes;
    get(bytes);
    if (!ok_) return;
    Reader inner(bytes);
    message.fields(inner);
    ok_ = inner.ok();
  }

  ByteView in_;
  bool ok_ = true;
};

template <class Message>
Slice encode(Message message, MemoryBudget& memory) {
  std::vector<uint8_t> bytes;
  bytes.reserve(64);
  Writer writer(bytes);
  message.fields(writer);
  return {bytes, memory};
}

// Bytes after the known fields are ignored: later releases add fields there.
template <class Message>
std::optional<Message> decode(ByteView bytes) {
  Message message;
  Reader reader(bytes);
  message.fields(reader);
  return reader.ok() ? std::optional(std::move(message)) : std::nullopt;
}

template <class Message>
std::optional<Message> decode(const Slice& body) {
  return decode<Message>(body.view());
}

}  // namespace shortpipe::tunnel
