# A node with no `ip` and no `subnets`, which needs no privilege. Add each forward's port to `ports`.
# Copy this file to the host as compose.yaml. docs/deploy.md has the steps.
services:
  shortpipe:
    image: ${SHORTPIPE_IMAGE:-shortpipe}
    restart: unless-stopped
    logging: {driver: local}  # which rotates
    environment:
      SHORTPIPE_NODE: ${SHORTPIPE_NODE:?give this node's name, for example in a file named .env}
      SHORTPIPE_HTTP: 0.0.0.0:9743
    # network.yaml and node.key. The user below must own the key.
    volumes: ["${SHORTPIPE_FOLDER:-/etc/shortpipe}:/etc/shortpipe:ro"]
    read_only: true
    security_opt: ["no-new-privileges:true"]
    cap_drop: [ALL]
    user: 65534:65534
    # It cannot force its socket buffers, so let the kernel grow them to 128 MiB, in this container only.
    sysctls:
      net.ipv4.tcp_rmem: 4096 131072 134217728
      net.ipv4.tcp_wmem: 4096 16384 134217728
    ports: ["7443:7443", "7443:7443/udp", "127.0.0.1:9743:9743"]
