# A download crosses a long, slow segment first, and then a short, fast one.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 1gbit, rtt: 10ms, loss: 0.1%}
  - between: [middle, east]
    lab: {rate: 100mbit, rtt: 140ms, loss: 1%}
