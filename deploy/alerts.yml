# Rules for Prometheus. They expect the hosts to be scraped under the job name `thumbup`.
# docs/reference/operations.md says what to do about each.
groups:
  - name: thumbup
    rules:
      - alert: ThumbUpHostDown
        expr: up{job="thumbup"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
      - alert: ThumbUpDatabaseDown
        expr: thumbup_database_down == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database."
      - alert: ThumbUpRedisDown
        expr: thumbup_redis_down == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis."
      - alert: ThumbUpFlushIsLate
        expr: max by (job) (thumbup_journal_oldest_seconds) > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Likes have been only in Redis for {{ $value }} s."
      - alert: ThumbUpLikesMayBeLost
        expr: sum by (job) (increase(thumbup_journal_recoveries_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Redis restarted, failed over or was wiped. Unflushed likes may be lost."
      - alert: ThumbUpLikesSetAside
        expr: sum by (job) (increase(thumbup_journal_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Likes that could not be read or stored are in thumbup_dead_letter."
      - alert: ThumbUpErasureIsLate
        expr: max by (job) (thumbup_erasure_oldest_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A user's erasure has been running for over an hour."
      - alert: ThumbUpSinkIsBehind
        expr: max by (job, sink) (thumbup_sink_lag_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "Events for {{ $labels.sink }} have waited for {{ $value }} s."
      - alert: ThumbUpLikesRefused
        expr: >-
          sum by (job) (rate(thumbup_refused_likes_total[2m]))
          > 0.01 * sum by (job) (rate(thumbup_likes_total[2m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of likes get 503."
      - alert: ThumbUpShedding
        expr: >-
          sum by (job) (rate(thumbup_refused_total[2m]))
          > 0.01 * sum by (job) (rate(thumbup_request_seconds_count[2m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of requests get 503."
      - alert: ThumbUpSlow
        expr: >-
          histogram_quantile(0.99, sum by (job, le) (rate(thumbup_request_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 is over 250 ms."
