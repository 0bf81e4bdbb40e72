# A download crosses a short, fast segment first, so its queue builds in the middle node.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 100mbit, rtt: 140ms, loss: 1%}
  - between: [middle, east]
    lab: {rate: 1gbit, rtt: 10ms, loss: 0.1%}
