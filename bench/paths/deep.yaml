# Queues of ten bandwidth-delay products, and no other loss.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 100mbit, rtt: 50ms, queue: 500ms}
  - between: [middle, east]
    lab: {rate: 100mbit, rtt: 50ms, queue: 500ms}
