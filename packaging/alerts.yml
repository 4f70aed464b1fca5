# Prometheus alert rules for dvsniff sensors that are scraped as the job "dvsniff".
groups:
  - name: diverge
    rules:
      - alert: DivergeViolation
        expr: increase(dvsniff_findings_total{severity="violation"}[10m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} saw the rule {{ $labels.rule }} broken"
          description: The sensor's incidents folder has the report and the packets. dvsniff --rules explains the rule.

      # A problem has already lasted --stall when it appears, so this fires at once.
      - alert: DivergeConnectHung
        expr: dvsniff_problems_ongoing{kind=~"connect-un.*"} > 0
        labels: {severity: critical}
        annotations:
          summary: "Connects hang on {{ $labels.instance }}: {{ $labels.kind }}, owed by the {{ $labels.owed_by }}"
          description: The sensor's report names the daemon, and says what to look at next.

      # So has the daemon's absence.
      - alert: DivergeDaemonDown
        expr: dvsniff_problems_ongoing{kind="daemon-down"} > 0
        labels: {severity: critical}
        annotations:
          summary: "A daemon has left {{ $labels.instance }}, and connects to it are refused"
          description: The sensor's report names the daemon. Check whether it runs, and read the end of its log.

      # This takes ten failures. It goes by their beginning too, since a burst can be over between two scrapes.
      - alert: DivergeWorkFailing
        expr: >
          dvsniff_problems_ongoing{kind=~"(connects|calls|requests)-failing"} > 0
          or increase(dvsniff_problems_total{kind=~"(connects|calls|requests)-failing"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} at {{ $labels.instance }} (owed by: {{ $labels.owed_by }})"
          description: The sensor's incidents folder says whose work failed, and how.

      - alert: DivergeProblem
        expr: dvsniff_problems_ongoing{kind!~"connect-un.*|daemon-down|(connects|calls|requests)-failing"} > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} is going on at {{ $labels.instance }} (owed by: {{ $labels.owed_by }})"
          description: The sensor's report names the daemon, and says what to look at next.

      - alert: DivergeProblemRecurs
        expr: increase(dvsniff_problems_total[30m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} keeps coming back at {{ $labels.instance }} (owed by: {{ $labels.owed_by }})"
          description: It began three times in half an hour. The sensor's incidents folder has its beginning.

      # A sensor that has just started does not see an idle acceptor, so this needs one that was seen to leave.
      - alert: DivergeNoAcceptor
        expr: dvsniff_acceptors_down > 0 and dvsniff_acceptors_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Every acceptor that was seen at {{ $labels.instance }} has left"
          description: Check the provider, and the network between it and its daemons.

      # The threshold has to be a bucket's edge. A quantile between two edges would be a guess.
      - alert: DivergeRelaySlow
        expr: >
          1 - rate(dvsniff_relay_delay_seconds_bucket{le="0.25"}[5m])
          / ignoring (le) rate(dvsniff_relay_delay_seconds_count[5m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of frames spend over 250 ms in the provider at {{ $labels.instance }}"
          description: Time behind a full socket is left out, so look at the provider's own load.

  - name: dvsniff
    rules:
      - alert: DvsniffDown
        expr: up{job="dvsniff"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The sensor at {{ $labels.instance }} does not answer"
          description: See journalctl -u dvsniff on that host, or the log of its pod.

      - alert: DvsniffDropsPackets
        expr: increase(dvsniff_kernel_drops_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The sensor at {{ $labels.instance }} is missing packets"
          description: Raise --ring-size, or capture less with --port or --host.

      - alert: DvsniffLosesOutput
        expr: increase(dvsniff_dropped_lines_total[10m]) > 0 or increase(dvsniff_write_failures_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The sensor at {{ $labels.instance }} cannot write all of its output"
          description: Check the reader of its standard output, and the room on its disk.
