# Delay and loss, with only the processors to limit the rate.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rtt: 50ms, loss: 0.1%}
  - between: [middle, east]
    lab: {rtt: 50ms, loss: 0.1%}
