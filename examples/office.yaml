# An office on a 20 Mbit/s line with a long queue, which calls, web traffic and a backup share.
# To watch them: shortpipe lab examples/office.yaml --exec examples/office.sh
nodes: {office: {}, hub: {}, datacentre: {}}

segments:
  - between: [office, hub]
    rate: 19mbit                      # a little below the line's, so that the queue is in shortpipe
    lab: {rate: 20mbit, rtt: 20ms, queue: 500ms}
  - between: [hub, datacentre]
    lab: {rate: 1gbit, rtt: 20ms}

classes:
  calls: {priority: 0, min: 2mbit, max: 4mbit}
  web: {priority: 2, min: 30%}
  backup: {priority: 7, min: 10%, max: 60%}

rules:
  - {match: {protocol: udp, dscp: ef}, class: calls}
  - {match: {port: [80, 443]}, class: web}
  - {match: {port: 873}, class: backup}
