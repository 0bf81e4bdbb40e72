#pragma once

#include <memory>

#include "os/memory_file.hpp"
#include "os/unix_channel.hpp"
#include "relay/inheritance.hpp"

// How a new process takes a running one's place, on a connection to its control socket:
//
//   new                                          old
//   take-over OLDEST NEWEST NAMESPACE NODE  ──►  stops all work
//                                           ◄──  parcel VERSION COUNT, and so many descriptors. Or: refused
//                                           WHY
//   builds its node, and touches no socket
//   changing                                ──►  only before it changes an nftables table
//   ready PID                               ──►  exits. At anything else, such as `failed WHY`, it goes on
//
// The hand-over is committed when `ready` is sent. An old process that has waited too long shuts the
// connection for reading first, so that either that send fails or the line is read. The two never both go on.
namespace shortpipe::daemon {

inline constexpr std::string_view kTakeOverRequest = "take-over ";

// The old process's side.
struct Bequest {
  std::optional<int> successor;  // its process, if it has taken over
  std::string failure;
  bool was_changing = false;
};
Bequest hand_over(const os::Fd& connection, std::string_view request, const std::string& node,
                  const std::function<void(tunnel::ParcelWriter&)>& describe);
void refuse_hand_over(const os::Fd& connection, std::string_view why);

// The new process's side. The daemon that runs waits for as long as this lives.
class TakeOver {
 public:
  // Null if no daemon runs. Throws if it does not hand over.
  static std::unique_ptr<TakeOver> begin(const std::string& control_socket, const std::string& node);
  TakeOver(os::Fd connection, const std::string& node);

  relay::Inheritance& inheritance() { return inheritance_; }
  // Throws if the old process has given up, and goes on.
  void commit();
  void fail(std::string_view why) const noexcept;

 private:
  os::Fd connection_;
  os::UnixChannel channel_;
  std::optional<os::MappedFile> parcel_;
  relay::Inheritance inheritance_;
};

}  // namespace shortpipe::daemon
