# Three regions on one machine. This prints iperf3 over the direct path, and then through the chain:
#
#   docker compose --file docker/demo/compose.yaml run --rm client
#
#   client --veth-- london ==emulated link== virginia ==emulated link== oregon --veth-- server
#
# Docker's internal bridges drop routed traffic, so the containers start without links and `wan` adds them.

x-container: &container
  image: ${SHORTPIPE_IMAGE:-shortpipe}
  read_only: true
  security_opt: ["no-new-privileges:true"]
  cap_drop: [ALL]
  volumes:
    - .:/demo:ro
    - settings:/etc/shortpipe:ro

x-site: &site
  <<: *container
  pid: service:wan  # so that wan can find it
  depends_on:
    init: {condition: service_completed_successfully}
    wan: {condition: service_started}
  # The buffer limits that most kernels ship with, as in the lab.
  sysctls: &sysctls
    net.ipv4.ip_forward: 1
    net.ipv4.tcp_rmem: 4096 131072 6291456
    net.ipv4.tcp_wmem: 4096 16384 4194304

x-edge: &edge
  <<: *site
  cap_add: [NET_ADMIN]
  devices: [/dev/net/tun]

services:
  init:
    <<: *container
    build: {context: ../.., dockerfile: docker/Dockerfile}
    entrypoint: /demo/init
    network_mode: none
    cap_add: [CHOWN]
    volumes:
      - .:/demo:ro
      - settings:/etc/shortpipe

  # Plays the Internet. Only this needs to enter other containers' namespaces.
  wan:
    <<: *container
    entrypoint: /demo/wan
    init: true
    depends_on: [init]  # which builds the image
    healthcheck: {disable: true}
    network_mode: none
    cap_add: [DAC_READ_SEARCH, NET_ADMIN, SYS_ADMIN, SYS_NICE, SYS_PTRACE]
    devices: [/dev/net/tun]
    volumes:
      - .:/demo:ro
      - ../../examples:/examples:ro
    command: /examples/${SCENARIO:-noisy}.yaml

  london:
    <<: *edge
    hostname: london
    environment: {SHORTPIPE_NODE: london, SHORTPIPE_KEY_FILE: london.key, SHORTPIPE_HTTP: "0.0.0.0:9743"}
    networks: [dashboard]
    # Until wan has made the links, a default route would send the lanes to Docker's bridge.
    entrypoint: [sh, -c, "ip route flush exact 0/0 && exec shortpipe run"]

  virginia:
    <<: *site
    hostname: virginia
    environment: {SHORTPIPE_NODE: virginia, SHORTPIPE_KEY_FILE: virginia.key}
    network_mode: none
    user: 65534:65534
    # As in compose.transit.yaml.
    sysctls:
      <<: *sysctls
      net.ipv4.tcp_rmem: 4096 131072 134217728
      net.ipv4.tcp_wmem: 4096 16384 134217728

  oregon:
    <<: *edge
    hostname: oregon
    environment: {SHORTPIPE_NODE: oregon, SHORTPIPE_KEY_FILE: oregon.key}
    network_mode: none

  server:
    <<: *site
    hostname: server
    # One for each path, so that a slow end of the first test cannot turn the second away.
    entrypoint: [sh, -c, "iperf3 --server --port 5202 & exec iperf3 --server"]
    healthcheck: {disable: true}
    network_mode: none

  client:
    <<: *site
    hostname: client
    entrypoint: /demo/client
    environment: {DURATION: "${DURATION:-10}"}
    healthcheck: {disable: true}
    network_mode: none
    depends_on: [london, virginia, oregon, server]

networks:
  dashboard: {internal: true}

volumes:
  settings:
