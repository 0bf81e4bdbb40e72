#include "config/keys.hpp"

#include <fmt/core.h>
#include <gnutls/gnutls.h>

#include <algorithm>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"
#include "config/files.hpp"
#include "config/limits.hpp"

namespace shortpipe::config {
namespace {

constexpr std::string_view kPublicKeyPrefix = "shortpipe-public-";
constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

using KeyBytes = std::array<uint8_t, 32>;

void require(int result, std::string_view what) {
  if (result < 0) throw std::runtime_error(fmt::format("cannot {}: {}", what, gnutls_strerror(result)));
}

gnutls_datum_t datum_of(const void* data, size_t size) {
  return {static_cast<unsigned char*>(const_cast<void*>(data)), static_cast<unsigned>(size)};
}

// Bytes that GnuTLS allocates.
struct Output : gnutls_datum_t {
  Output() : gnutls_datum_t{} {}
  Output(const Output&) = delete;
  ~Output() { gnutls_free(data); }
};

std::string encode(std::string_view prefix, const KeyBytes& bytes) {
  const gnutls_datum_t raw = datum_of(bytes.data(), bytes.size());
  Output base64;
  require(gnutls_base64_encode2(&raw, &base64), "encode a key");
  return std::string(prefix).append(base64.data, base64.data + base64.size);
}

std::optional<KeyBytes> decode(std::string_view prefix, std::string_view text) {
  if (!text.starts_with(prefix)) return std::nullopt;
  const gnutls_datum_t base64 = datum_of(text.data() + prefix.size(), text.size() - prefix.size());
  Output raw;
  KeyBytes bytes;
  if (gnutls_base64_decode2(&base64, &raw) < 0 || raw.size != bytes.size()) return std::nullopt;
  std::copy_n(raw.data, bytes.size(), bytes.begin());
  // The decoder skips some stray text; a key has one spelling.
  return encode(prefix, bytes) == text ? std::optional(bytes) : std::nullopt;
}

}  // namespace

std::string to_string(const PublicKey& key) { return encode(kPublicKeyPrefix, key.bytes); }

PublicKey parse_public_key(std::string_view text) {
  if (const auto bytes = decode(kPublicKeyPrefix, text)) return {*bytes};
  throw InputError(
      fmt::format("not a public key, which is '{}' and 44 more characters; `shortpipe pubkey FILE` prints it",
                  kPublicKeyPrefix));
}

PrivateKey read_key_file(const std::string& path) {
  const std::string content = read_file(path, kMaxKeyFileSize, "a key file");
  std::string_view text = content;
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  text = trimmed(text);
  if (const auto seed = decode(kPrivateKeyPrefix, text)) return {*seed};

  std::string_view fault = "is not a key file; `shortpipe keygen FILE` writes one";
  if (text.empty()) {
    fault = "is empty; `shortpipe keygen FILE` writes a key file";
  } else if (text.starts_with(kPublicKeyPrefix)) {
    fault = "holds a public key; give the private key's file, as `keygen` or `init` wrote it";
  } else if (text.find(kPrivateKeyPrefix) != std::string_view::npos) {
    fault = "holds a damaged private key, or more than the key; copy the file again";
  } else if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) {
    fault = "is UTF-16 text; save it as UTF-8";
  }
  throw InputError(fmt::format("{}: {}", printable(path), fault));
}

void write_key_file(const std::string& path, const PrivateKey& key) {
  write_new_file(path, encode(kPrivateKeyPrefix, key.seed) + "\n", 0600);
}

}  // namespace shortpipe::config
