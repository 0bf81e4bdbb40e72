#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/slice.hpp"
#include "relay/lane/identity.hpp"

namespace shortpipe::relay {

// One TLS 1.3 session between buffers. With no socket of its own, many records share one system call.
class Tls {
 public:
  enum class Role { kClient, kServer };
  using KeyCheck = std::function<bool(const config::PublicKey&)>;

  Tls(const Identity& identity, Role role, KeyCheck is_welcome);
  Tls(const Tls&) = delete;
  Tls& operator=(const Tls&) = delete;
  ~Tls();

  // Uses up all of `ciphertext`, unless the session fails or `take` returns false.
  void decrypt(ByteView ciphertext, const std::function<bool(ByteView)>& take);
  void encrypt(ByteView plaintext);
  // Waits for the socket. The caller removes what it has written.
  std::vector<uint8_t>& output() { return output_; }

  bool established() const { return established_; }
  bool failed() const { return error_ != 0; }
  bool refused_key() const { return refused_key_; }
  std::string error() const;

 private:
  int check_key();
  void fail(int error);

  gnutls_session_t session_ = nullptr;
  KeyCheck is_welcome_;
  ByteView input_;
  std::vector<uint8_t> output_;
  bool established_ = false;
  bool refused_key_ = false;
  int error_ = 0;
};

}  // namespace shortpipe::relay
