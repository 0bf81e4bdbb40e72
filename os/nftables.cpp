#include "os/nftables.hpp"

#include <nftables/libnftables.h>

#include <stdexcept>

namespace shortpipe::os {

Nftables::Nftables() : context_(nft_ctx_new(NFT_CTX_DEFAULT), nft_ctx_free) {
  nft_ctx_buffer_output(context_.get());
  nft_ctx_buffer_error(context_.get());
}

void Nftables::run(const std::string& commands) {
  if (nft_run_cmd_from_buffer(context_.get(), commands.c_str()) != 0) {
    throw std::runtime_error(std::string("nftables: ") + nft_ctx_get_error_buffer(context_.get()));
  }
}

void Nftables::check(const std::string& commands) {
  Nftables session;
  nft_ctx_set_dry_run(session.context_.get(), true);
  session.run(commands);
}

std::string Nftables::ruleset() {
  // Not JSON: libnftables 1.0.6 can abort when it prints a table that has an owner that way.
  nft_ctx_output_set_flags(context_.get(), NFT_CTX_OUTPUT_STATELESS | NFT_CTX_OUTPUT_TERSE);
  run("list ruleset");
  return nft_ctx_get_output_buffer(context_.get());
}

}  // namespace shortpipe::os
