#pragma once

#include <unordered_map>

#include "base/address.hpp"
#include "crypto/signature.hpp"
#include "tunnel/sharing_report.hpp"
#include "tunnel/wire/ids.hpp"

namespace shortpipe::tunnel {

// The hosts behind the identifiers in frames. An IPv4 address is its own, unless its traffic is sealed. Any
// other identifier is a pseudonym, which only the two edges can turn back.
class HostBook {
 public:
  explicit HostBook(const crypto::Pseudonyms& pseudonyms) : pseudonyms_(pseudonyms) {}

  HostId enter(const IpAddress& address, bool is_sealed = false);
  // At the far edge.
  void learn(HostId host, const IpAddress& address);
  std::string address_of(HostId host) const;

 private:
  const crypto::Pseudonyms& pseudonyms_;
  std::unordered_map<HostId, IpAddress> addresses_;
};

// The hosts that had the most of a segment in the last second.
class Talkers {
 public:
  void add(HostId host, Bytes size);
  void tick(Time now);
  std::vector<HostReport> report(const HostBook& book) const;

 private:
  std::unordered_map<HostId, Bytes> counting_;
  Time counting_since_;
  std::vector<std::pair<HostId, Rate>> busiest_;
};

}  // namespace shortpipe::tunnel
