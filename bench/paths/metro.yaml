# 5 ms from end to end.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 1gbit, rtt: 2.5ms, loss: 0.1%}
  - between: [middle, east]
    lab: {rate: 1gbit, rtt: 2.5ms, loss: 0.1%}
