# 2 Mbit/s.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 2mbit, rtt: 50ms, loss: 1%}
  - between: [middle, east]
    lab: {rate: 2mbit, rtt: 50ms, loss: 1%}
