#pragma once

#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "config/errors.hpp"

namespace shortpipe::config {

// A YAML value and its place. Aliases and `<<` merges are resolved, and a map's keys are distinct.
struct Value {
  // kRefused stands for a value whose fault is already reported.
  enum class Kind { kNull, kText, kList, kMap, kRefused };
  struct Entry {
    const Value* key;
    const Value* value;
  };

  Kind kind = Kind::kNull;
  Place place;
  std::string text;
  std::vector<const Value*> items;
  std::vector<Entry> entries;
};

// Owns the values of one YAML file, read within the limits of size, nesting and alias expansion.
class Document {
 public:
  Document(std::string_view text, Errors& errors);
  Document(const Document&) = delete;

  const Value& root() const { return *root_; }

 private:
  std::deque<Value> values_;
  const Value* root_ = nullptr;
};

}  // namespace shortpipe::config
