# Version 1 of the format, frozen: every release must read this file and these key files to the same
# values. Never edit them; add new samples beside them. The keys are published, so they protect nothing.
version: 1

x-tuned: &tuned
  congestion: BBR
  buffer: 64M

nodes:
  Frankfurt:
    public_key: shortpipe-public-XyRPHvyH1kJtDkGhk6/1ATb81TxQY8hU2apr/He3Zh4=
    address: fra.example.net
    ip: [10.253.83.1, "fd53::1"]
    subnets: [10.1.0.0/24, "fd00:1::/64"]
    memory: 1 GB
  virginia:
    public_key: shortpipe-public-Z9MARCVEXytPkZIIJZnX/t3KvU7+vz/CYHYLhU72+YQ=
    address: "[2001:db8::2]:9000"
    listen: 192.0.2.2:9001
  tokyo:
    public_key:
      - shortpipe-public-ez4txJDLDBvsZ6upOFmX6f69z8AwuCX0c5hTPrexGgg=
      - shortpipe-public-ia3srDlOvHzDffGimAceMX4WCzEsakve7LxLmw3R3UQ=
    subnets: 10.3.0.0/24
    masquerade: yes
    internet: false
    when_down: direct

segments:
  - between: [frankfurt, virginia]
    transport: tcp
    standby: false
    fec: off
  - between: [virginia, tokyo]
    <<: *tuned
    lanes: 4
    sent_by: {tokyo: {congestion: reno, buffer: auto}}
    lab: {rate: 1.5 Gbit/s, rtt: 150 ms, loss: 0.7%, queue: 20ms, burst: 2.5}

chains:
  - [frankfurt, virginia, tokyo]

rules:
  - {match: {protocol: icmp, from: 10.1.0.9, to: 10.3.0.0/24}, mode: reject}
  - {match: {protocol: [tcp, 17], port: [80, 8000-8099], source_port: 179, dscp: [ef, 10]}, mode: tunnel}
  - {match: {}, open: early, chain: [tokyo, virginia, frankfurt]}

forwards:
  - name: db
    entry: frankfurt
    listen: 0.0.0.0:5432
    exit: tokyo
    to: db.internal:5432
    allow: [10.1.0.0/24]
    chain: [tokyo, virginia, frankfurt]
