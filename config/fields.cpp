#include "config/fields.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "config/values.hpp"

namespace shortpipe::config {
namespace {

using Kind = Value::Kind;

std::string mend_for_key(const Field::Entry& entry, const std::vector<std::string_view>& keys) {
  if (entry.value.is_null() && entry.name.find(':') != std::string_view::npos) {
    return "; put a space after the colon";
  }
  if (entry.value.is_null() && is_digits(entry.name.substr(0, 1))) {
    return "; inside { }, a comma ends the value, so put a list in [ ] and write decimals with a point";
  }
  if (entry.name.find("\u00a0") != std::string_view::npos)
    return "; replace its no-break spaces with plain ones";
  return suggest(entry.name, keys);
}

}  // namespace

bool Field::says(std::string_view word) const {
  if (value_ == nullptr || value_->kind != Kind::kText) return false;
  return lower_case(value_->text) == word || (as_bool(word) && as_bool(word) == as_bool(value_->text));
}

void Field::refuse(std::string_view why) const {
  if (value_->kind == Kind::kRefused) return;
  errors_->add(place(), name_.empty() ? std::string(why) : fmt::format("{}: {}", name_, why));
}

bool Field::has_text() const {
  if (value_ == nullptr) return false;
  if (is_text()) return true;
  if (value_->kind == Kind::kList && value_->items.size() == 1 &&
      value_->items[0]->text.find(':') != std::string::npos) {
    refuse("YAML reads brackets as a list; put the address in quotes");
  } else if (value_->kind == Kind::kList || value_->kind == Kind::kMap) {
    refuse(fmt::format("expected one value, not a {}", value_->kind == Kind::kList ? "list" : "map"));
  } else {
    refuse("the value is missing");
  }
  return false;
}

std::vector<Field> Field::items(size_t most) const {
  if (value_ == nullptr || is_null()) return {};
  if (value_->kind != Kind::kList) return {*this};
  if (value_->items.size() > most) {
    errors_->stop(place(),
                  fmt::format("{}: {} entries, but the limit is {}", name_, value_->items.size(), most));
  }
  std::vector<Field> listed;
  listed.reserve(value_->items.size());
  for (const Value* item : value_->items) listed.emplace_back(*errors_, name_, item);
  return listed;
}

std::vector<Field> Field::one_or_more(size_t most) const {
  std::vector<Field> listed = items(most);
  if (value_ != nullptr && listed.empty()) refuse("is empty; give it at least one value");
  return listed;
}

bool Field::is_list_of_text() const {
  return value_ != nullptr && !value_->items.empty() &&
         std::ranges::all_of(value_->items, [](const Value* item) { return item->kind == Kind::kText; });
}

std::vector<Field::Entry> Field::entries() const {
  if (value_ == nullptr || is_null()) return {};
  if (value_->kind != Kind::kMap) {
    refuse(value_->kind == Kind::kList ? "expected `key: value` entries, not a list"
                                       : "expected `key: value` entries");
  }
  std::vector<Entry> listed;
  listed.reserve(value_->entries.size());
  for (const auto& [key, value] : value_->entries) {
    listed.push_back({key->text, Field(*errors_, "", key), Field(*errors_, key->text, value)});
  }
  return listed;
}

Field Field::peek(std::string_view key) const {
  if (value_ != nullptr) {
    for (const Value::Entry& entry : value_->entries) {
      if (entry.key->text == key) return {*errors_, entry.key->text, entry.value};
    }
  }
  return {*errors_, "", nullptr};
}

Fields::Fields(const Field& map, std::string owner, const std::vector<std::string_view>& keys,
               std::optional<std::string_view> free_prefix)
    : map_(map), owner_(std::move(owner)) {
  for (const Field::Entry& entry : map.entries()) {
    if (std::ranges::count(keys, entry.name) == 0 && !(free_prefix && entry.name.starts_with(*free_prefix))) {
      entry.key.refuse(
          fmt::format("unknown key {} in {}{}", quote(entry.name), owner_, mend_for_key(entry, keys)));
    }
  }
}

Field Fields::operator[](std::string_view key) const { return map_.peek(key); }

Field Fields::required(std::string_view key) const {
  const Field field = map_.peek(key);
  if (!field && (map_.is_null() || map_.value_->kind == Kind::kMap)) {
    map_.errors_->add(map_.place(), fmt::format("{} needs '{}'", owner_, key));
  }
  return field;
}

}  // namespace shortpipe::config
