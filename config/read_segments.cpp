#include <fmt/core.h>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

template <class Parser>
auto parse_unless_auto(const Field& field, const Parser& parser) {
  return field.says("auto") ? std::nullopt : field.parse(parser);
}

Sending parse_sending(const Fields& fields) {
  return {parse_unless_auto(fields["congestion"], parse_algorithm),
          parse_unless_auto(fields["buffer"], within(parse_size, kMinBuffer, kMaxBuffer))};
}

double parse_loss(std::string_view text) {
  const double loss = parse_percent(text);
  if (loss >= 1) throw InputError("a link that loses everything carries nothing; give less than 100%");
  return loss;
}

double parse_burst(std::string_view text) {
  const double burst = parse_number(text);
  if (burst < 1 || burst > kMaxLabBurst) {
    throw InputError(fmt::format("{} is out of range; give 1 to {} packets", quote(text), kMaxLabBurst));
  }
  return burst;
}

LabLink read_lab(const Field& lab, const std::string& segment) {
  const Fields fields(lab, Section::kLab, "the lab of " + segment, {"rate", "rtt", "loss", "queue", "burst"});
  const auto parse_delay = within(parse_duration, Duration::zero(), kMaxLabDelay);
  return {.rate = fields["rate"].parse(within(parse_rate, kMinLabRate, kMaxLabRate)),
          .rtt = fields["rtt"].parse(parse_delay).value_or(Duration::zero()),
          .loss = fields["loss"].parse(parse_loss).value_or(0),
          .queue = fields["queue"].parse(parse_delay),
          .burst = fields["burst"].parse(parse_burst)};
}

}  // namespace

void Reader::read_segment(const Field& entry) {
  if (entry.is_list_of_text()) {
    entry.refuse("write a segment as `- between: [A, B]`");
    segments_known_ = false;
    return;
  }
  const auto ends = read_between(entry.peek("between"));
  Segment segment{.between = ends.value_or(Ends{})};
  const std::string owner = ends ? fmt::format("segment {}-{}", (*ends)[0], (*ends)[1]) : "a segment";
  const Fields fields(entry, Section::kSegment, owner,
                      {"between", "congestion", "buffer", "lanes", "sent_by", "lab"});
  fields.required("between");

  read_sending(fields, segment);
  segment.lanes =
      parse_unless_auto(fields["lanes"], [](auto text) { return parse_count(text, 1, kMaxLanes); });
  if (fields["lab"]) segment.lab = read_lab(fields["lab"], owner);
  if (!ends) segments_known_ = false;
  network_.segments.push_back(std::move(segment));
}

std::optional<Reader::Ends> Reader::read_between(const Field& between) {
  if (!between) return std::nullopt;
  const std::vector<Field> items = between.items();
  if (items.size() != 2) {
    between.refuse("give exactly two nodes, as [A, B]");
    return std::nullopt;
  }
  const auto a = read_node_name(items[0]);
  const auto b = read_node_name(items[1]);
  if (!a || !b) return std::nullopt;
  if (*a == *b) {
    between.refuse(fmt::format("a segment joins two different nodes, not {} and itself", *a));
    return std::nullopt;
  }
  facts_to_fill(*a).neighbours.insert(*b);
  if (!facts_to_fill(*b).neighbours.insert(*a).second) {
    between.refuse(
        fmt::format("a second segment between {} and {} is not supported by this release; one "
                    "segment serves both directions",
                    *a, *b));
  } else if (purpose_ != Purpose::kLab && !facts(*a).has_address && !facts(*b).has_address) {
    between.refuse(fmt::format("neither {} nor {} has an 'address', so neither can dial the other", *a, *b));
  }
  return Ends{*a, *b};
}

// The names in `segment.between` are empty if they were bad.
void Reader::read_sending(const Fields& fields, Segment& segment) {
  const bool ends_known = !segment.between[0].empty();
  segment.sent_by.fill(parse_sending(fields));
  std::array<Field, 2> congestion{fields["congestion"], fields["congestion"]};
  std::array<bool, 2> seen{};

  for (const auto& [name, key, value] : fields["sent_by"].entries()) {
    const Fields own(value, Section::kSentBy, "sent_by " + quote(name), {"congestion", "buffer"});
    const Sending sending = parse_sending(own);
    const auto sender = read_node_name(key);
    if (!sender || !ends_known) continue;
    const size_t end = *sender == segment.between[0] ? 0 : 1;
    if (*sender != segment.between[end]) {
      key.refuse(fmt::format("{} is not an end of this segment; sent_by takes {} and {}", *sender,
                             segment.between[0], segment.between[1]));
      continue;
    }
    if (std::exchange(seen[end], true)) key.refuse(fmt::format("repeated node {} in sent_by", quote(name)));
    if (own["buffer"]) segment.sent_by[end].buffer = sending.buffer;
    if (own["congestion"]) {
      segment.sent_by[end].congestion = sending.congestion;
      congestion[end] = own["congestion"];
    }
  }

  for (const size_t end : {0, 1}) {
    if (const auto& algorithm = segment.sent_by[end].congestion; algorithm && ends_known) {
      facts_to_fill(segment.between[end]).algorithms.emplace_back(*algorithm, congestion[end].place());
    }
  }
}

}  // namespace shortpipe::config
