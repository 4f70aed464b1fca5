# For promtool test rules.
rule_files: [alerts.yml]
tests:
  - name: a healthy sensor raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="dvsniff"}', values: 1x60}
      - {series: 'dvsniff_findings_total{severity="violation"}', values: 0x60}
      - {series: 'dvsniff_findings_total{severity="note"}', values: 0+1x60}
      - {series: 'dvsniff_problems_ongoing{kind="connect-untaken"}', values: 0x60}
      - {series: 'dvsniff_problems_total{kind="idle-cut"}', values: 0x40 1x9 2x9}
      - {series: dvsniff_acceptors_up, values: 0x60}
      - {series: 'dvsniff_relay_delay_seconds_bucket{le="0.2048"}', values: 0+100x60}
      - {series: 'dvsniff_relay_delay_seconds_bucket{le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1h])', eval_time: 60m, exp_samples: []}

  - name: each fault raises its own alert
    interval: 1m
    input_series:
      - {series: 'up{job="dvsniff"}', values: 1x50 0x9}
      - {series: 'dvsniff_findings_total{severity="violation"}', values: 0x55 1x4}
      - {series: 'dvsniff_problems_ongoing{kind="connect-untaken"}', values: 0x59 1}
      - {series: 'dvsniff_problems_ongoing{kind="connects-refused"}', values: 0x55 1x4}
      - {series: 'dvsniff_problems_total{kind="idle-cut"}', values: 0x40 1x4 2x4 3x9}
      - {series: dvsniff_acceptors_up, values: 2x50 0x9}
      - {series: 'dvsniff_relay_delay_seconds_bucket{le="0.8192"}', values: 0+90x60}
      - {series: 'dvsniff_relay_delay_seconds_bucket{le="+Inf"}', values: 0+100x60}
      - {series: dvsniff_kernel_drops_total, values: 0x55 9x4}
      - {series: dvsniff_dropped_lines_total, values: 0x60}
      - {series: dvsniff_write_failures_total, values: 0x55 1x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="DivergeViolation"}', value: 1}
          - {labels: '{alertname="DivergeConnectHung"}', value: 1}
          - {labels: '{alertname="DivergeProblem"}', value: 1}
          - {labels: '{alertname="DivergeProblemRecurs"}', value: 1}
          - {labels: '{alertname="DivergeNoAcceptor"}', value: 1}
          - {labels: '{alertname="DivergeRelaySlow"}', value: 1}
          - {labels: '{alertname="DvsniffDown"}', value: 1}
          - {labels: '{alertname="DvsniffDropsPackets"}', value: 1}
          - {labels: '{alertname="DvsniffLosesOutput"}', value: 1}
