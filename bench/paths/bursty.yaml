# Losses that come eight in a row.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 200mbit, rtt: 50ms, loss: 2%, burst: 8}
  - between: [middle, east]
    lab: {rate: 200mbit, rtt: 50ms, loss: 2%, burst: 8}
