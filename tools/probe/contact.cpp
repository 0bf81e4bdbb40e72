#include "tools/probe/contact.hpp"

#include "base/text.hpp"

namespace shortpipe::tools::probe {

Contact::Contact(Station& station, const tunnel::Route& route)
    : station_(station),
      route_(route),
      call_(station.loop, [this] { collect(); }),
      heard_at_(station.node.now()) {
  if (route.empty()) {
    local_.emplace(station, station.node.id());
  } else {
    station.open(call_.leg(), route, kAskService);
  }
}

void Contact::ask(const Question& question) {
  if (local_) return answers_.push_back({station_.node.now(), 0s, local_->answer(question)});
  unanswered_.push_back(station_.node.now());
  call_.send(question);
}

void Contact::collect() {
  while (!unanswered_.empty()) {
    std::optional<Reading> reading = call_.next<Reading>();
    if (!reading) return;
    // Another node's words end up on a terminal.
    reading->refusal = printable(reading->refusal);
    for (SegmentReading& segment : reading->segments) {
      segment.congestion = printable(segment.congestion);
      segment.reason = printable(segment.reason);
    }
    heard_at_ = station_.node.now();
    answers_.push_back({unanswered_.front(), heard_at_ - unanswered_.front(), std::move(*reading)});
    unanswered_.pop_front();
  }
}

std::optional<std::string> Contact::failure() const {
  if (call_.broken()) return "its answer was malformed";
  if (call_.ended() == tunnel::Cause::kProhibited) {
    const tunnel::Seal seal = station_.node.seal_on(route_, station_.node.follow(route_).nodes.back());
    return is_private(seal) ? "it runs a release without these probes"
                            : "`end_to_end: required` forbids asking, as " + std::string(explain(seal));
  }
  if (call_.ended() == tunnel::Cause::kOverloaded) return "it has too many flows or probes";
  if (call_.ended() == tunnel::Cause::kStopping) return "it is stopping";
  if (call_.ended()) return "it stopped or restarted";
  if (!unanswered_.empty() && station_.node.now() - std::max(heard_at_, unanswered_.front()) > kPatience)
    return "it did not answer for " + to_string(kPatience);
  return std::nullopt;
}

}  // namespace shortpipe::tools::probe
