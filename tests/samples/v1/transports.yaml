# The keys of version 1 that choose a transport, frozen in the same way.
nodes: {a: {}, b: {}, c: {}, d: {}}

segments:
  - {between: [a, b], transport: QUIC, congestion: Reno, fec: 10 + 3, sent_by: {b: {fec: Off}}}
  - {between: [b, c], transport: mixed, fec: Auto}
  - {between: [c, d], transport: tcp, rate: 100mbit, sent_by: {d: {congestion: Fixed}}}
