# Three lossy segments, and 210 ms from end to end.
# Run it with: shortpipe lab examples/long.yaml
nodes:
  london: {}
  virginia: {}
  oregon: {}
  tokyo: {}

segments:
  - between: [london, virginia]
    lab: {rate: 200mbit, rtt: 70ms, loss: 2%}
  - between: [virginia, oregon]
    lab: {rate: 200mbit, rtt: 70ms, loss: 2%}
  - between: [oregon, tokyo]
    lab: {rate: 200mbit, rtt: 70ms, loss: 2%}
