#pragma once

#include <map>

#include "tunnel/context.hpp"
#include "tunnel/wire/frame.hpp"

namespace shortpipe::tunnel {

// Whose traffic arrives by a segment. Only the neighbour knows how long it waited.
class Inflow {
 public:
  void add(const Frame& frame) {
    const Bytes size{frame.wire_size()};
    hosts_.add(frame.account.host, size);
    if (counting_.size() < kMostClasses || counting_.contains(frame.account.traffic_class))
      counting_[frame.account.traffic_class].count += size.count;
  }

  void tick(Time now) {
    hosts_.tick(now);
    if (now - counting_since_ < 1s) return;
    span_ = now - std::exchange(counting_since_, now);
    counted_ = std::exchange(counting_, {});
  }

  InflowReport report(const Context& context) const {
    InflowReport report{.busiest_hosts = hosts_.report(context.hosts)};
    for (const auto& [id, size] : counted_) {
      Rate& rate = report.classes[context.class_of(id).name];
      rate = rate + size / span_;
    }
    return report;
  }

 private:
  static constexpr size_t kMostClasses = 256;

  Talkers hosts_;
  std::map<ClassId, Bytes> counting_;
  std::map<ClassId, Bytes> counted_;
  Time counting_since_;
  Duration span_{};
};

}  // namespace shortpipe::tunnel
