# Queues of a twenty-fifth of the bandwidth-delay product.
nodes:
  west: {}
  middle: {}
  east: {}

segments:
  - between: [west, middle]
    lab: {rate: 200mbit, rtt: 50ms, loss: 0.1%, queue: 2ms}
  - between: [middle, east]
    lab: {rate: 200mbit, rtt: 50ms, loss: 0.1%, queue: 2ms}
