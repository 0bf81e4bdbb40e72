# The path that `shortpipe lab --sweep` cuts into segments, unless it is given another file.
nodes:
  west: {}
  east: {}

segments:
  - between: [west, east]
    lab: {rate: 200mbit, rtt: 300ms, loss: 6%}
