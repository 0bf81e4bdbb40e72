#pragma once

#include <cstdint>
#include <initializer_list>

namespace shortpipe {

// Folds words into one well-spread word, with the finaliser of SplitMix64.
constexpr uint64_t hash_of(std::initializer_list<uint64_t> words) {
  uint64_t hash = 0x9e3779b97f4a7c15;
  for (const uint64_t word : words) {
    hash ^= word;
    hash = (hash ^ (hash >> 30)) * 0xbf58476d1ce4e5b9;
    hash = (hash ^ (hash >> 27)) * 0x94d049bb133111eb;
    hash ^= hash >> 31;
  }
  return hash;
}

// Lets a type with a `hash()` be the key of an unordered container.
struct OwnHash {
  template <class Key>
  uint64_t operator()(const Key& key) const {
    return key.hash();
  }
};

}  // namespace shortpipe
