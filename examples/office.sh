#!/usr/bin/env bash
# The traffic of office.yaml, inside the lab: a backup alone, and then beside a call and web uploads.
set -euo pipefail
seconds=${DURATION:-5}

send() {
  nsenter --net="$LAB_SERVER_NET" iperf3 --server --one-off --daemon --port "$1"
  until nsenter --net="$LAB_SERVER_NET" ss -Hlt "sport = $1" | grep -q .; do sleep 0.1; done
  nsenter --net="$LAB_CLIENT_NET" iperf3 --client "$LAB_SERVER_ADDRESS" --time 0 --port "$@" &>/dev/null &
}

show() {
  sleep "$seconds"
  printf '\n== %s\n' "$1"
  "$LAB_PROGRAM" status --socket "$LAB_NODE_OFFICE_SOCKET" | sed -n '/ CLASS /,/^$/p'
}

send 873 --parallel 4
show 'The backup alone borrows up to its ceiling'
send 5004 --udp --bitrate 1M --length 200 --dscp ef
send 443 --parallel 8
show 'Beside a call and web traffic, it keeps its guarantee'
