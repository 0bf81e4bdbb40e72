# One packet in twenty is lost on each segment, which ruins a call.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 100mbit, rtt: 50ms, loss: 5%}
  - between: [middle, east]
    lab: {rate: 100mbit, rtt: 50ms, loss: 5%}
