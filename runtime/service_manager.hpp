#pragma once

// Tells systemd how the daemon is doing. Where nothing has set NOTIFY_SOCKET, these do nothing.
namespace shortpipe::service_manager {

// The node listens and has set up the host. Also ends a reload, whether or not that succeeded.
void report_ready();
void report_reloading();
void report_stopping();
// That process is the service from now on. This waits until the manager knows.
void report_successor(int pid);

}  // namespace shortpipe::service_manager
