#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/quantity.hpp"
#include "base/text.hpp"
#include "config/reader.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

// Shares such as 33.3% do not add up exactly.
constexpr double kRounding = 1 + 1e-9;

Portion parse_portion(std::string_view text) {
  if (text.find('%') == std::string_view::npos)
    return {.rate = within(parse_rate, kMinClassRate, kMaxRate)(text)};
  const double share = parse_percent(text);
  if (share > 1) throw InputError(quote(text) + " is more than the whole segment; give 100% at most");
  return {.share = share};
}

Portion parse_ceiling(std::string_view text) {
  const Portion ceiling = parse_portion(text);
  if (ceiling == Portion()) throw InputError("a class that may send nothing would hang; use `mode: reject`");
  return ceiling;
}

}  // namespace

void Reader::read_classes(const Field& classes) {
  double shares = 0;
  for (const auto& [key, place, value] : classes.entries()) {
    const std::optional<std::string> name = place.parse(parse_name);
    const Fields fields(value, "class " + quote(key), {"priority", "min", "max"});
    TrafficClass read{
        .name = name.value_or(""),
        .min = fields["min"].says("0") ? Portion() : fields["min"].parse(parse_portion).value_or(Portion()),
        .max = fields["max"].parse(parse_ceiling)};
    read.priority = fields["priority"]
                        .parse([](auto text) { return parse_count(text, 0, TrafficClass::kLastPriority); })
                        .value_or(read.priority);
    if (read.max &&
        (read.max->is_share() ? read.min.share > read.max->share : read.min.rate > read.max->rate))
      fields["min"].refuse("is more than this class's 'max'");
    if (const double before = std::exchange(shares, shares + read.min.share);
        before <= kRounding && shares > kRounding)
      fields["min"].refuse(fmt::format("the guarantees so far add up to {}", to_percent(shares)));
    if (!name) continue;
    if (find_class(*name) != nullptr) {
      place.refuse(fmt::format("another class is already named {}", quote(*name)));
    } else if (network_.classes.size() == kMaxClasses) {
      return place.refuse(fmt::format("more than {} classes", kMaxClasses));
    } else {
      network_.classes.push_back(std::move(read));
    }
  }
}

const TrafficClass* Reader::find_class(std::string_view name) const {
  const auto found = std::ranges::find(network_.classes, lower_case(name),
                                       [](const TrafficClass& known) { return lower_case(known.name); });
  return found != network_.classes.end() ? &*found : nullptr;
}

std::optional<std::string> Reader::read_class_name(const Field& field) const {
  return field.parse([&](std::string_view name) -> std::string {
    if (const TrafficClass* known = find_class(name)) return known->name;
    if (lower_case(name) == TrafficClass::kDefault) return TrafficClass::kDefault;
    std::vector<std::string_view> names{TrafficClass::kDefault};
    for (const TrafficClass& known : network_.classes) names.emplace_back(known.name);
    throw InputError(fmt::format("unknown class {}{}", quote(name), suggest(name, names)));
  });
}

bool Reader::says_no_rate(const Field& field) { return !field || field.says("false") || field.says("none"); }

std::optional<Rate> Reader::read_rate(const Field& field) const {
  if (says_no_rate(field)) return std::nullopt;
  return field.parse(within(parse_rate, kMinRate, kMaxRate));
}

void Reader::check_guarantees(const Field& field, Rate rate) const {
  Rate promised;
  for (const TrafficClass& known : network_.classes) {
    promised = promised + known.min.of(rate);
    if (known.max && known.max->is_share() != known.min.is_share() &&
        known.min.of(rate) > known.max->of(rate) * kRounding)
      field.refuse(fmt::format("at this rate, the 'min' of class {} is more than its 'max'", known.name));
  }
  if (promised > rate * kRounding) {
    field.refuse(
        fmt::format("the classes' guarantees add up to {}, which is more than {}; lower a 'min', or give "
                    "it as a percentage",
                    to_string(promised), to_string(rate)));
  }
}

}  // namespace shortpipe::config
