# Every key of the network file. All of them reload, but for a node's own `listen` and `http`.
# A value marked "default" is what you get without its line.
# docs/network-file.md has the details. The private halves of these keys were not kept:
# make your own with `shortpipe init` or `shortpipe keygen`.
version: 1                            # default
end_to_end: required                  # seal or refuse; or preferred, the default; or off

x-long-haul: &long-haul               # keys that start with x- are free, to hold anchors
  congestion: bbr
  buffer: 64MiB

nodes:
  frankfurt:
    # Required. While rotating, [OLD, NEW].
    public_key: shortpipe-public-y9ssyBJuUBjiLEd5b3BL2Wgn2Zt1teWV2G07ACV/IlM=
    address: fra.example.net:7443     # where neighbours dial it, on port 7443 unless given
    listen: ["[::]:7443", "[::]:443"]   # without it, every address, on the port of `address`
    ip: [10.253.83.1, "fd53::1"]      # its own address in the network; one of each family at most
    subnets: [10.1.0.0/24, "fd00:1::/64"]   # the hosts behind it
    masquerade: false                 # default; true: traffic leaving here takes this host's address
    site: europe                      # nodes of one site may list the same subnets
    virtual_ip: 10.1.0.1              # the site's VRRP address: whichever node holds it takes new flows
    export_routes: 100                # a kernel table of the remote subnets that can be reached now
    when_unreachable: refuse          # default; direct: the host's other routes take a dead site's traffic
    internet: true                    # true: other nodes' Internet traffic may leave here
    when_down: direct                 # default; block: with the daemon dead, drop the other nodes' traffic
    memory: 512MiB                    # default; for queued and unacknowledged data
    http: 127.0.0.1:9743              # metrics, health and the dashboard; default: off
  virginia:                           # no ip or subnets: it only relays, and needs no privilege
    public_key: shortpipe-public-3+dPSrMj0HIvNgHMHxYoXHfaY7Pzk0aHcGaS9JxIShE=
    address: iad.example.net
  tokyo:                              # no address: it is behind NAT, and dials out
    public_key: shortpipe-public-Co4s+zcu/Q++1OQ6fKObcRk+IBG6kgenvS8r8VgInG4=
    ip: 10.253.83.3
    subnets: 10.3.0.0/24              # one value can stand for a list
    internet_via: frankfurt           # where its Internet traffic leaves; without it, as the host routes

segments:
  - between: [frankfurt, virginia]    # required
    transport: auto                   # default; or tcp, quic, or mixed: packets on QUIC, split flows on TCP
    congestion: auto                  # default; or any algorithm of the sender's kernel, or fixed
    buffer: auto                      # default; or 64KiB to 512MiB
    lanes: auto                       # default; or 1 to 32 bulk lanes
    rate: 500mbit                     # shape to this, overhead included; default: off
  - between: [virginia, tokyo]
    <<: *long-haul
    transport: mixed
    fec: auto                         # repairs on QUIC; or 10+3, or off; on by itself only under `transport: auto`
    sent_by:                          # one direction's own values
      tokyo:
        congestion: cubic
        buffer: auto
        rate: 50mbit
        fec: 10+3
    lab:                              # the link that `shortpipe lab` emulates; `run` has no use for it
      rate: 1gbit                     # without it, no cap
      rtt: 150ms                      # without it, no delay
      loss: 0.5%                      # in each direction; without it, none
      queue: 20ms                     # without it, one rtt
      burst: 4                        # mean packets lost in a row; without it, losses are independent
      jitter: 5ms                     # up to this much more delay, in order; without it, none
      reorder: {share: 1%, delay: 3ms}               # these packets come late, and are overtaken
      outage: {every: 15s, for: 200ms, packets: drop}   # or hold: they wait in the queue
      policer: {rate: 500mbit, burst: 1MB}           # drops the excess, with no queue
      udp: open                       # default; or blocked, or a policer for UDP alone
      ipv6: false                     # default; true: the lab's nodes and hosts use IPv6
      sent_by:                        # one direction's own values, of any key but rtt and ipv6
        tokyo:
          schedule: [{rate: 50mbit, for: 3s}, {rate: 10mbit, for: 2s}]   # repeats; in place of rate
  - between: [virginia, tokyo]
    name: mobile                      # needed for a second segment between the same nodes
    address: {virginia: iad-b.example.net}   # dial this instead of the node's own
    interface: {tokyo: wwan0}         # leave by this uplink
    standby: true                     # true: used only when there is no other path
    metered: true                     # true: billed by the byte, so spared all that it can be
  - between: [frankfurt, tokyo]
    address: {frankfurt: fra.example.net:443}
    proxy: {tokyo: "http://proxy.example.net:3128"}   # tokyo dials through it, on TCP

chains:                               # preferred paths, in order, used both ways
  - [frankfurt, virginia, tokyo]
  - [frankfurt, virginia, mobile, tokyo]     # a segment may be named between its two nodes

classes:                              # `default` exists, and may be listed to change it
  voice:
    priority: 0                       # 0 to 7, and 0 is served first; default: 4
    min: 5mbit                        # guaranteed; a rate, or a share of the segment's
  backup: {priority: 7, min: 10%, max: 60%}   # without `max`, it may borrow all that is unused

rules:                                # each setting comes from the first matching rule that has it
  - match:                            # all must fit; each takes one value or a list
      protocol: tcp
      from: 10.1.0.9
      to: [tokyo, 10.3.0.0/24]        # a node stands for its `ip` and `subnets`
      source_port: 1024-65535
      port: [80, 8000-8099]
      dscp: af21
    open: early
    class: backup
    paths: bond                       # or duplicate; best is the default
    chain: [frankfurt, virginia, tokyo]
  - match: {}                         # everything
    mode: split                       # default; or tunnel, or reject
    open: confirmed                   # default; or early

forwards:                             # port forwards, which need no privilege
  - name: db                          # required, like entry, listen, exit and to
    entry: frankfurt
    listen: 0.0.0.0:5432
    exit: tokyo
    to: db.internal:5432              # resolved by the exit at each dial; or a list, in order of preference
    protocol: tcp                     # default; or udp
    proxy_protocol: off               # default; v2: the target first gets the client's address
    allow: [10.1.0.0/24]              # without it, anyone who reaches `listen`
    chain: [frankfurt, virginia, tokyo]
    class: backup
    paths: best                       # default; or bond, or duplicate

proxies:                              # SOCKS5 and HTTP CONNECT on one port; with a forward's other keys
  - name: desk
    entry: virginia
    listen: 127.0.0.1:1080            # anywhere else, it needs `allow`
    exit: frankfurt
    to: [10.1.0.0/24, internet]       # what the exit may dial
