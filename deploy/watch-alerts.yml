# Alert rules for `thumbup watch --metrics`. The HELP lines of /metrics describe each metric.
groups:
  - name: thumbup-watch
    rules:
      - alert: RedisHotKey
        expr: thumbup_watch_hot_busy_ratio > 0.25
        for: 2m
        annotations:
          summary: "{{ $labels.key }} takes over a quarter of a Redis core."
      - alert: RedisCostlyCommand
        expr: thumbup_watch_keyless_ratio > 0.25
        for: 2m
        annotations:
          summary: "{{ $labels.command }} takes over a quarter of a core on {{ $labels.node }}."
      - alert: RedisIsSilent
        expr: thumbup_watch_up == 0
        for: 1m
        annotations:
          summary: "{{ $labels.node }} does not answer, so its keys are not seen."
