rule_files: [../../../../../docs/deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'evsnow_events_expired_total{mapping="late"}', values: 5000x30 }
      - { series: 'evsnow_dead_letters_total{mapping="well"}', values: 0x30 }
      - { series: 'evsnow_behind_seconds{mapping="queue"}', values: 400x30 }
      - { series: 'evsnow_behind_seconds{mapping="recovering"}', values: 400x30 }
      - { series: 'evsnow_lag_events{mapping="recovering"}', values: 9000-100x30 }
    alert_rule_test:
      - eval_time: 5m
        alertname: EvsnowEventsNotLoaded
        exp_alerts:
          - exp_labels: { mapping: late }
            exp_annotations: { summary: "late has events that were rejected, kept as dead letters, or expired unread." }
      - { eval_time: 25m, alertname: EvsnowEventsNotLoaded, exp_alerts: [] }
      - eval_time: 25m
        alertname: EvsnowFallingBehind
        exp_alerts:
          - exp_labels: { mapping: queue }
            exp_annotations: { summary: "queue is over 5 minutes behind, and is not catching up." }
