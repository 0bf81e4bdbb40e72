# A clean bottleneck with a queue of one bandwidth-delay product, to share with an outside flow.
nodes:
  west: {}
  east: {}

segments:
  - between: [west, east]
    lab: {rate: 100mbit, rtt: 20ms}
