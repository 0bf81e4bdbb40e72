# Each segment loses one packet in five, which is where BBR gives up.
# Run it with: shortpipe lab examples/hostile.yaml
nodes:
  london: {}
  virginia: {}
  oregon: {}

segments:
  - between: [london, virginia]
    lab: {rate: 100mbit, rtt: 50ms, loss: 20%}
  - between: [virginia, oregon]
    lab: {rate: 100mbit, rtt: 50ms, loss: 20%}
