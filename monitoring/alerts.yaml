# Prometheus alert rules. List this file under `rule_files`, and name the scrape job `shortpipe`.
groups:
  - name: shortpipe
    rules:
      - alert: ShortpipeNodeDown
        expr: up{job="shortpipe"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: The node has stopped, or its `http` address cannot be reached.

      - alert: ShortpipeNodeUnreachable
        expr: shortpipe_node_reachable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.from }} has no chain to {{ $labels.to }}"
          description: Traffic between them fails. The node's dashboard shows which segments are down.

      - alert: ShortpipeSegmentDown
        expr: shortpipe_segment_up == 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "The segment from {{ $labels.from }} to {{ $labels.to }} is down"
          description: Run `shortpipe status` or `shortpipe doctor` on either end for the cause.

      - alert: ShortpipeSegmentFlapping
        expr: changes(shortpipe_segment_up[15m]) >= 6
        labels: {severity: warning}
        annotations:
          summary: "The segment from {{ $labels.from }} to {{ $labels.to }} keeps failing"
          description: It has gone down three times or more in 15 minutes.

      - alert: ShortpipeSegmentFallback
        expr: shortpipe_segment_fallback == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The segment from {{ $labels.from }} to {{ $labels.to }} has fallen back to TCP"
          description: QUIC does not get through. Open the lane port for UDP too.

      - alert: ShortpipeSegmentLossy
        # On an idle segment, the figure rests on too few packets.
        expr: shortpipe_segment_loss_ratio > 0.1 and rate(shortpipe_segment_sent_bytes_total[5m]) > 1e5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.from }} loses {{ $value | humanizePercentage }} of what it sends to {{ $labels.to }}"
          description: On TCP with BBR, goodput falls off above about 15%. Try QUIC, or look for another path.

      - alert: ShortpipeSegmentBufferLimited
        expr: shortpipe_segment_buffer_limited_seconds > 60
        labels: {severity: warning}
        annotations:
          summary: "A buffer holds back the segment from {{ $labels.from }} to {{ $labels.to }}"
          description: Remove a fixed `buffer` from the file, or run `shortpipe doctor` to see the host's caps.

      - alert: ShortpipeMeteredSegmentInUse
        # At rest it uses under 0.5 MB an hour. Set the figure to what the data plan can bear.
        expr: >-
          increase(shortpipe_segment_wire_sent_bytes_total[1h])
          + increase(shortpipe_segment_wire_received_bytes_total[1h]) > 1e7
          and shortpipe_segment_metered == 1
        labels: {severity: warning}
        annotations:
          summary: "The metered segment from {{ $labels.from }} to {{ $labels.to }} used {{ $value | humanize }}B in an hour"
          description: The other paths are down, or a bond has filled them. `shortpipe flows` shows what crosses it.

      - alert: ShortpipeCpuSaturated
        expr: rate(shortpipe_loop_cpu_seconds_total[5m]) > 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} uses all of its one core"
          description: The processor, not the links, now limits the traffic.

      - alert: ShortpipeMemoryFull
        expr: shortpipe_memory_used_bytes / shortpipe_memory_budget_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used up its `memory`"
          description: Flows get smaller windows than they could use. Raise `memory` in the network file.

      - alert: ShortpipeFlowsOverLimit
        expr: >-
          increase(shortpipe_flows_over_limit_total[5m]) + increase(shortpipe_out_of_descriptors_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refuses new flows"
          description: It is at its limit on flows or on file descriptors.

      - alert: ShortpipeUnknownKey
        expr: rate(shortpipe_lanes_unknown_key_total[5m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps refusing a key"
          description: A neighbour's key may differ from the one in this node's file. The log has its address.

      - alert: ShortpipePathShunned
        expr: shortpipe_shunned_paths > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} shuns a path that delivers changed or forged frames"
          description: A transit node on it is faulty or hostile. `shortpipe status` names the path.

      - alert: ShortpipeNameClash
        expr: shortpipe_name_clash > 0
        labels: {severity: critical}
        annotations:
          summary: "Another live process has the name of {{ $labels.instance }}"
          description: Traffic goes to the newer of the two. Stop one, or give it a name and a key of its own.

      - alert: ShortpipeReloadRefused
        expr: increase(shortpipe_reloads_refused_total[15m]) > 0 unless increase(shortpipe_reloads_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a new network file"
          description: It still runs the old one, and would not start again. `shortpipe check` lists the errors.

      - alert: ShortpipeLogDropped
        expr: increase(shortpipe_log_lines_dropped_total[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops log lines"
          description: Whatever reads its standard error is stuck or too slow.
