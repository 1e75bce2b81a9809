groups:
  - name: evsnow
    rules:
      - alert: EvsnowDown
        expr: up{job="evsnow"} == 0
        for: 2m
        annotations: { summary: "evsnow on {{ $labels.instance }} does not answer. A mapping that fails ends evsnow run, so read its log." }
      - alert: EvsnowMappingStuck
        expr: evsnow_mapping_state{state=~"failed|stalled"} == 1
        for: 2m
        annotations: { summary: "{{ $labels.mapping }} has {{ $labels.state }}." }
      - alert: EvsnowLongOutage
        expr: evsnow_mapping_state{state="waiting"} == 1
        for: 10m
        annotations: { summary: "{{ $labels.mapping }} has been waiting for 10 minutes. Its log says on what." }
      - alert: EvsnowFallingBehind
        expr: evsnow_behind_seconds > 300 unless deriv(evsnow_lag_events[10m]) < 0
        for: 10m
        annotations: { summary: "{{ $labels.mapping }} is over 5 minutes behind, and is not catching up." }
      - alert: EvsnowSlowAcknowledgement
        expr: evsnow_pending_ack_age_seconds > 180
        for: 1m
        annotations: { summary: "A batch of {{ $labels.mapping }} is not durable after 3 minutes." }
      - alert: EvsnowEventsNotLoaded
        # A counter may be above 0 when it is first seen, which increase() misses.
        expr: >-
          increase(evsnow_rows_rejected_total[15m]) > 0 or (evsnow_rows_rejected_total > 0 unless evsnow_rows_rejected_total offset 15m)
          or increase(evsnow_dead_letters_total[15m]) > 0 or (evsnow_dead_letters_total > 0 unless evsnow_dead_letters_total offset 15m)
          or increase(evsnow_events_expired_total[15m]) > 0 or (evsnow_events_expired_total > 0 unless evsnow_events_expired_total offset 15m)
        annotations: { summary: "{{ $labels.mapping }} has events that were rejected, kept as dead letters, or expired unread." }
      - alert: EvsnowReloadRefused
        expr: evsnow_reload_refused == 1
        for: 5m
        annotations: { summary: "{{ $labels.instance }} has refused its new settings, and still runs the earlier ones. Its log says why." }
