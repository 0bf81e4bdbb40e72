# An edge in the host's own network, so that the host and its LAN reach the other regions.
# Copy this file to the host as compose.yaml. docs/deploy.md has the steps.
#
# Docker cannot set these in the host's network. For a node with `subnets`, run on the host:
#   sysctl -w net.ipv4.ip_forward=1
#   iptables -I DOCKER-USER -i shortpipe0 -j ACCEPT
#   iptables -I DOCKER-USER -o shortpipe0 -j ACCEPT
# Those last until a reboot. For commands that outlast one, ask `docker compose exec shortpipe shortpipe doctor` first.
services:
  shortpipe:
    image: ${SHORTPIPE_IMAGE:-shortpipe}
    restart: unless-stopped
    command: [run, --take-over]  # docker/replace upgrades it, and keeps its flows
    logging: {driver: local}  # which rotates
    environment:
      SHORTPIPE_NODE: ${SHORTPIPE_NODE:?give this node's name, for example in a file named .env}
      SHORTPIPE_SOCKET: /run/shortpipe/control.sock
    # network.yaml and node.key. Root has no capability to read others' files here, so it must own the key.
    volumes: ["${SHORTPIPE_FOLDER:-/etc/shortpipe}:/etc/shortpipe:ro", "control:/run/shortpipe"]
    read_only: true
    security_opt: ["no-new-privileges:true"]
    cap_drop: [ALL]
    cap_add: [NET_ADMIN]
    devices: [/dev/net/tun]
    network_mode: host
volumes:
  control: {name: shortpipe-control}  # where the next container finds this one
