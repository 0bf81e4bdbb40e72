# An edge on a Docker bridge, which leaves the host's routes alone. A container reaches the other regions
# by sharing its network, with `network_mode: service:shortpipe`.
# Copy this file to the host as compose.yaml. docs/deploy.md has the steps.
services:
  shortpipe:
    image: ${SHORTPIPE_IMAGE:-shortpipe}
    restart: unless-stopped
    logging: {driver: local}  # which rotates
    environment:
      SHORTPIPE_NODE: ${SHORTPIPE_NODE:?give this node's name, for example in a file named .env}
      SHORTPIPE_HTTP: 0.0.0.0:9743  # also on this node's `ip`, so the other regions can see the dashboard
    # network.yaml and node.key. Root has no capability to read others' files here, so it must own the key.
    volumes: ["${SHORTPIPE_FOLDER:-/etc/shortpipe}:/etc/shortpipe:ro"]
    read_only: true
    security_opt: ["no-new-privileges:true"]
    cap_drop: [ALL]
    cap_add: [NET_ADMIN]
    devices: [/dev/net/tun]
    sysctls:
      net.ipv4.ip_forward: 1
    ports: ["7443:7443", "7443:7443/udp", "127.0.0.1:9743:9743"]
