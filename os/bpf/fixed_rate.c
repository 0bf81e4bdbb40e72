// A TCP congestion control that sends at the socket's SO_MAX_PACING_RATE, headers included, whatever the
// loss. It keeps no state, so any number of processes can share one copy.

#include <linux/types.h>
// The order matters: libbpf's headers use the types above.
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

// The kernel takes no other kind of congestion control.
char LICENSE[] SEC("license") = "GPL";

// Only the fields that are used. libbpf finds their places in the running kernel.
#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct sock_common {
  unsigned short skc_family;
};
struct sock {
  struct sock_common __sk_common;
  unsigned long sk_pacing_rate;
  unsigned long sk_max_pacing_rate;
  __u32 sk_pacing_status;
};
struct minmax_sample {
  __u32 v;
};
struct minmax {
  struct minmax_sample s[3];
};
struct tcp_sock {
  __u32 snd_cwnd;
  __u32 mss_cache;
  __u16 tcp_header_len;
  struct minmax rtt_min;
};
#pragma clang attribute pop

struct tcp_congestion_ops {
  void (*init)(struct sock*);
  void (*set_state)(struct sock*, __u8);
  void (*cong_control)(struct sock*);
  __u32 (*ssthresh)(struct sock*);
  __u32 (*undo_cwnd)(struct sock*);
  char name[16];
};

enum {
  kPacingNeeded = 1,
  kIpv4 = 2,
  kLeastWindow = 16,       // packets
  kAckDelayUs = 5000,      // acknowledgements come in batches, even over a short path
  kLongestRttUs = 2000000  // also stands for one that is not known yet
};

static __always_inline void hold_rate(struct sock* socket) {
  struct tcp_sock* tcp = (struct tcp_sock*)socket;
  const __u64 on_wire = socket->sk_max_pacing_rate;
  const __u64 payload = tcp->mss_cache;
  // With no rate to hold, it must not flood.
  if (on_wire == ~0UL || payload == 0) {
    tcp->snd_cwnd = kLeastWindow;
    return;
  }
  const __u64 packet = payload + tcp->tcp_header_len + (socket->__sk_common.skc_family == kIpv4 ? 20 : 40);
  socket->sk_pacing_rate = on_wire * payload / packet;

  // The least round trip, since a window that followed the queue would feed it. The second round trip
  // covers packets whose loss is not known yet.
  __u64 rtt_us = tcp->rtt_min.s[0].v;
  if (rtt_us > kLongestRttUs) rtt_us = kLongestRttUs;
  tcp->snd_cwnd = kLeastWindow + 2 * on_wire * (rtt_us + kAckDelayUs) / 1000000 / packet;
}

SEC("struct_ops/fixed_init")
void BPF_PROG(fixed_init, struct sock* socket) {
  socket->sk_pacing_status = kPacingNeeded;
  hold_rate(socket);
}

SEC("struct_ops/fixed_on_ack")
void BPF_PROG(fixed_on_ack, struct sock* socket) { hold_rate(socket); }

// A time-out has just cut the window to one packet.
SEC("struct_ops/fixed_on_state")
void BPF_PROG(fixed_on_state, struct sock* socket) { hold_rate(socket); }

SEC("struct_ops/fixed_window")
__u32 BPF_PROG(fixed_window, struct sock* socket) { return ((struct tcp_sock*)socket)->snd_cwnd; }

SEC("struct_ops/fixed_undo")
__u32 BPF_PROG(fixed_undo, struct sock* socket) { return ((struct tcp_sock*)socket)->snd_cwnd; }

SEC(".struct_ops")
struct tcp_congestion_ops shortpipe_fixed = {
    .init = (void*)fixed_init,
    .set_state = (void*)fixed_on_state,
    .cong_control = (void*)fixed_on_ack,
    .ssthresh = (void*)fixed_window,
    .undo_cwnd = (void*)fixed_undo,
    .name = FIXED_RATE_NAME,
};
