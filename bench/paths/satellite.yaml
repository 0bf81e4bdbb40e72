# 600 ms from end to end, nearly all of it in one segment.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 50mbit, rtt: 580ms, loss: 0.5%}
  - between: [middle, east]
    lab: {rate: 1gbit, rtt: 20ms}
