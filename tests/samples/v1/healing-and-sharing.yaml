# The keys of version 1 that network.yaml lacks, frozen in the same way.
nodes:
  office: {ip: 10.253.83.1, internet_via: Tokyo, when_down: Block, http: "127.0.0.1"}
  tokyo: {address: nrt.example.net, ip: 10.253.83.3, internet: yes}

segments:
  - {between: [office, tokyo], rate: 100 Mbps, sent_by: {office: {rate: 20M}}}
  - between: [office, tokyo]
    name: mobile
    address: {tokyo: nrt-b.example.net}
    interface: {office: wwan0}
    standby: true
    rate: 10mbit
    sent_by: {tokyo: {rate: off}}

chains:
  - [office, Mobile, tokyo]

classes:
  Voice: {priority: 0, min: 5mbit}
  backup: {priority: 7, min: 10 %, max: 60%}
  default: {max: 1gbit}

rules:
  - {match: {dscp: ef}, class: voice}

forwards:
  - {name: rsync, entry: office, listen: "127.0.0.1:873", exit: tokyo, to: "nas:873", class: backup}
