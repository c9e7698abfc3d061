# Rules for Prometheus. They expect the hosts to be scraped under the job name `thumbup`.
# Each alert's description says what to do. A like is any reaction.
groups:
  - name: thumbup
    rules:
      - alert: ThumbUpHostDown
        expr: up{job="thumbup"} == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: >-
            The other hosts go on. Read the end of this one's log, and restart it.
      - alert: ThumbUpDatabaseDown
        expr: thumbup_database_down == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the database."
          description: >-
            Bring the database back, and hosts reconnect by themselves. Meanwhile reads come from
            the caches, and likes get 503. With `--ack journal` some wait in Redis, so do not
            restart that.
      - alert: ThumbUpRedisDown
        expr: thumbup_redis_down == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot reach Redis."
          description: >-
            Bring Redis back, and hosts reconnect by themselves. Meanwhile reads come from memory
            and the database. With `--ack journal`, likes get 503.
      - alert: ThumbUpFlushIsLate
        expr: max by (job) (thumbup_journal_oldest_seconds) > 10
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Likes have been only in Redis for {{ $value }} s."
          description: >-
            Do not restart Redis. Look for a slow database, or a locked row of `blog`.
      - alert: ThumbUpLikesMayBeLost
        expr: sum by (job) (increase(thumbup_journal_recoveries_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Redis restarted, failed over or was wiped. Unflushed likes may be lost."
          description: >-
            Nothing can bring them back. Counts still equal rows, which `thumbup check` confirms.
      - alert: ThumbUpLikesSetAside
        expr: sum by (job) (increase(thumbup_journal_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Likes that could not be read or stored are in thumbup_dead_letter."
          description: >-
            Read `thumbup_dead_letter`, fix the cause, send those likes again, and delete the rows.
            A refused like is the line `USER TYPE:ID ACTION KIND UNIX_MS`, and then the cause.
            ACTION is 0 for off, 1 for on, and 2 for on with the user's other kinds off. KIND is a
            position in the type's list `places` in `thumbup_type`, counted 1 to 9, A to Z, and a to
            z.
      - alert: ThumbUpErasureIsLate
        expr: max by (job) (thumbup_erasure_oldest_seconds) > 3600
        labels: {severity: warning}
        annotations:
          summary: "A user's erasure has been running for over an hour."
          description: >-
            The log says what stops it, such as a foreign key on `blog.userId`. It goes on by itself
            once that is fixed.
      - alert: ThumbUpSinkIsBehind
        expr: max by (job, sink) (thumbup_sink_lag_seconds) > 300
        labels: {severity: warning}
        annotations:
          summary: "Events for {{ $labels.sink }} have waited for {{ $value }} s."
          description: >-
            The log of the host that serves the sink has the cause. Nothing is lost, but
            `thumbup_event` grows. `thumbup sinks` can skip an event that the receiver keeps
            refusing, or forget a sink that you have removed.
      - alert: ThumbUpLikesRefused
        expr: >-
          sum by (job) (rate(thumbup_refused_likes_total[2m]))
          > 0.01 * sum by (job) (rate(thumbup_likes_total[2m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of likes get 503."
          description: >-
            The log and the dashboard name the cause. If it is the cap on loads and the database has
            room, raise `--max-loads` and `--load-rate`.
      - alert: ThumbUpShedding
        expr: >-
          sum by (job) (rate(thumbup_refused_total[2m]))
          > 0.01 * sum by (job) (rate(thumbup_request_seconds_count[2m]))
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over 1% of requests get 503."
          description: >-
            The log and the dashboard name the cause. If it is the cap on loads and the database has
            room, raise `--max-loads` and `--load-rate`.
      - alert: ThumbUpSlow
        expr: >-
          histogram_quantile(0.99, sum by (job, le) (rate(thumbup_request_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The p99 is over 250 ms."
          description: >-
            Rank the dashboard's keys by back-end time, and pin the first so that it stays in
            memory. Or add hosts.
