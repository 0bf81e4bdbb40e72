# Each segment loses one packet in ten, in each direction.
# Run it with: shortpipe lab examples/harsh.yaml
nodes:
  london: {}
  virginia: {}
  oregon: {}

segments:
  - between: [london, virginia]
    lab: {rate: 100mbit, rtt: 50ms, loss: 10%}
  - between: [virginia, oregon]
    lab: {rate: 100mbit, rtt: 50ms, loss: 10%}
