#include <stdexcept>

#include "tunnel/node/parts.hpp"

namespace shortpipe::tunnel {

void Node::describe(ParcelWriter& parcel) {
  const Settings& own = settings();
  parcel.add(Record::kProcess, own.incarnation, own.handovers, own.started);
  for (const CounterInfo& counter : kCounters)
    parcel.add(Record::kCounter, std::string(counter.name), counters().*counter.member);
  parts_->mesh.describe(parcel);
  parts_->sites.describe(parcel);
  parts_->sealing.describe(parcel);
  parts_->flows.describe(parcel);
  parts_->gateway.describe(parcel);
}

void Node::inherit(Settings& settings, std::span<const Record> parcel) {
  const auto process = std::ranges::find(parcel, Record::kProcess, &Record::kind);
  if (process == parcel.end()) throw std::runtime_error("the state that was handed over names no process");
  uint64_t started = 0;
  process->read(settings.incarnation, settings.handovers, started);
  ++settings.handovers;
  // Neighbours must take it for the newer, even if the clock was set back.
  settings.started = std::max(settings.started, started + 1);
}

void Node::resume(std::span<const Record> parcel) {
  for (const Record& record : parcel) {
    if (record.kind == Record::kCounter) {
      std::string name;
      uint64_t count = 0;
      record.read(name, count);
      const auto* const counter = std::ranges::find(kCounters, name, &CounterInfo::name);
      if (counter != std::end(kCounters)) counters().*counter->member = count;
    }
    parts_->mesh.resume(record);
    parts_->sites.resume(record);
    parts_->sealing.resume(record);
    parts_->flows.resume(record);
    parts_->gateway.resume(record);
  }
  ++counters().handovers;
}

}  // namespace shortpipe::tunnel
