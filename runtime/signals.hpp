#pragma once

#include "runtime/loop.hpp"

namespace shortpipe {

// Turns SIGTERM, SIGINT and SIGHUP into events of the loop. Make it before any thread, which inherits the
// mask.
class Signals {
 public:
  Signals(Loop& loop, Callback on_stop, Callback on_hang_up);

  // Makes them wait for such an object, from now on.
  static void hold_back();

 private:
  void read_one();

  Watch watch_;
  Callback on_stop_;
  Callback on_hang_up_;
};

}  // namespace shortpipe
