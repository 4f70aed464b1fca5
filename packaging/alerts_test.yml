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
      - {series: dvsniff_acceptors_down, values: 0x60}
      - {series: 'dvsniff_relay_delay_seconds_bucket{le="0.25"}', values: 0+100x60}
      - {series: dvsniff_relay_delay_seconds_count, values: 0+100x60}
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
      - {series: dvsniff_acceptors_down, values: 0x50 2x9}
      - {series: 'dvsniff_problems_ongoing{kind="daemon-down"}', values: 0x55 1x4}
      - {series: 'dvsniff_problems_ongoing{kind="calls-failing"}', values: 0x55 1x4}
      - {series: 'dvsniff_relay_delay_seconds_bucket{le="0.25"}', values: 0+90x60}
      - {series: dvsniff_relay_delay_seconds_count, values: 0+100x60}
      - {series: dvsniff_kernel_drops_total, values: 0x55 9x4}
      - {series: dvsniff_dropped_lines_total, values: 0x60}
      - {series: dvsniff_write_failures_total, values: 0x55 1x4}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 60m
        exp_samples:
          - {labels: '{alertname="DivergeViolation"}', value: 1}
          - {labels: '{alertname="DivergeConnectHung"}', value: 1}
          - {labels: '{alertname="DivergeDaemonDown"}', value: 1}
          - {labels: '{alertname="DivergeWorkFailing"}', value: 1}
          - {labels: '{alertname="DivergeProblem"}', value: 1}
          - {labels: '{alertname="DivergeProblemRecurs"}', value: 1}
          - {labels: '{alertname="DivergeNoAcceptor"}', value: 1}
          - {labels: '{alertname="DivergeRelaySlow"}', value: 1}
          - {labels: '{alertname="DvsniffDown"}', value: 1}
          - {labels: '{alertname="DvsniffDropsPackets"}', value: 1}
          - {labels: '{alertname="DvsniffLosesOutput"}', value: 1}

  - name: a sensor that restarts beside an idle acceptor raises nothing
    interval: 1m
    input_series:
      - {series: dvsniff_acceptors_up, values: 1x10 0x50}
      - {series: dvsniff_acceptors_down, values: 0x60}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS[1h])', eval_time: 60m, exp_samples: []}

  - name: an outage fires until an acceptor is back
    interval: 1m
    input_series:
      - {series: 'dvsniff_acceptors_up{instance="a"}', values: 1x10 0x200 1x10}
      - {series: 'dvsniff_acceptors_down{instance="a"}', values: 0x10 1x200 0x10}
    alert_rule_test:
      - alertname: DivergeNoAcceptor
        eval_time: 200m
        exp_alerts:
          - exp_labels: {instance: a, severity: critical}
            exp_annotations:
              summary: Every acceptor that was seen at a has left
              description: Check the provider, and the network between it and its daemons.
      - {alertname: DivergeNoAcceptor, eval_time: 215m, exp_alerts: []}

  - name: a burst of failures between two scrapes fires for five minutes
    interval: 1m
    input_series:
      - {series: 'dvsniff_problems_ongoing{kind="calls-failing"}', values: 0x20}
      - {series: 'dvsniff_problems_total{kind="calls-failing"}', values: 0x9 1x10}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertname="DivergeWorkFailing",alertstate="firing"})', eval_time: 11m, exp_samples: [{labels: '{}', value: 1}]}
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: frames of 210 ms are not slow, and the alert gives the share that was counted
    interval: 1m
    input_series:
      - {series: 'dvsniff_relay_delay_seconds_bucket{instance="near",le="0.2048"}', values: 0x30}
      - {series: 'dvsniff_relay_delay_seconds_bucket{instance="near",le="0.25"}', values: 0+100x30}
      - {series: 'dvsniff_relay_delay_seconds_count{instance="near"}', values: 0+100x30}
      - {series: 'dvsniff_relay_delay_seconds_bucket{instance="over",le="0.25"}', values: 0+97x30}
      - {series: 'dvsniff_relay_delay_seconds_count{instance="over"}', values: 0+100x30}
      - {series: 'dvsniff_relay_delay_seconds_bucket{instance="idle",le="0.25"}', values: 0x30}
      - {series: 'dvsniff_relay_delay_seconds_count{instance="idle"}', values: 0x30}
    alert_rule_test:
      - alertname: DivergeRelaySlow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: over, severity: warning}
            exp_annotations:
              summary: 3% of frames spend over 250 ms in the provider at over
              description: Time behind a full socket is left out, so look at the provider's own load.
