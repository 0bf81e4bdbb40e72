# One chain, with the transport that each of its links needs.
# Run it with: shortpipe lab examples/assorted.yaml
nodes:
  office: {}
  london: {}
  singapore: {}
  rig: {}

segments:
  - between: [office, london]       # short, clean and shared
    congestion: cubic
    lab: {rate: 200mbit, rtt: 10ms}
  - between: [london, singapore]    # long and lossy
    transport: quic
    congestion: bbr
    lab: {rate: 200mbit, rtt: 150ms, loss: 2%}
  - between: [singapore, rig]       # a radio link of one's own
    congestion: fixed
    rate: 100mbit
    lab: {rate: 100mbit, rtt: 50ms, loss: 10%}
