#pragma once

#include <memory>
#include <string>

struct nft_ctx;

namespace shortpipe::os {

// A session with nftables. Tables that it makes with `flags owner` go when it does, even on a crash.
class Nftables {
 public:
  Nftables();

  // As one transaction.
  void run(const std::string& commands);
  // Throws as `run` would, but changes nothing.
  static void check(const std::string& commands);
  // As `nft --stateless --terse list ruleset` prints it.
  std::string ruleset();

 private:
  std::unique_ptr<nft_ctx, void (*)(nft_ctx*)> context_;
};

}  // namespace shortpipe::os
