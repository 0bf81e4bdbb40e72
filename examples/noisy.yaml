# A long, fast path with a little loss, which is enough to stall CUBIC. The lab's default.
# Run it with: shortpipe lab examples/noisy.yaml
nodes:
  london: {}
  virginia: {}
  oregon: {}

segments:
  - between: [london, virginia]
    lab: {rate: 1gbit, rtt: 50ms, loss: 0.3%}
  - between: [virginia, oregon]
    lab: {rate: 1gbit, rtt: 50ms, loss: 0.3%}
