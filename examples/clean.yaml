# A long path with no loss: only the hosts' buffers hold a direct connection back.
# Run it with: shortpipe lab examples/clean.yaml
nodes:
  london: {}
  virginia: {}
  oregon: {}

segments:
  - between: [london, virginia]
    lab: {rate: 1gbit, rtt: 50ms}
  - between: [virginia, oregon]
    lab: {rate: 1gbit, rtt: 50ms}
