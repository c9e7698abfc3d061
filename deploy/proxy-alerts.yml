# Alert rules for `thumbup proxy --metrics`. /metrics describes each metric.
groups:
  - name: thumbup-proxy
    rules:
      - alert: ProxyCannotReachRedis
        expr: thumbup_proxy_up == 0
        for: 1m
        annotations:
          summary: "{{ $labels.node }} does not answer the proxy."
      - alert: ProxyCachesNothing
        expr: thumbup_proxy_tracking == 0 and thumbup_proxy_up == 1
        for: 2m
        annotations:
          summary: "{{ $labels.node }} refuses CLIENT TRACKING. The proxy's log says why."
      - alert: ProxyHotKeyIsNotCached
        expr: thumbup_proxy_hot_key_uncached_per_second{reason!="excluded"} > 1000
        for: 2m
        annotations:
          summary: "Reads of {{ $labels.key }} go to Redis, for the reason {{ $labels.reason }}."
      - alert: ProxyIsSlow
        expr: histogram_quantile(0.99, rate(thumbup_proxy_reply_seconds_bucket[2m])) > 0.05
        for: 2m
        annotations:
          summary: "One reply in a hundred takes over 50 ms."
      - alert: ProxyClientsGetErrors
        expr: rate(thumbup_proxy_error_replies_total[2m]) > 0.05 * rate(thumbup_proxy_commands_total[2m])
        for: 2m
        annotations:
          summary: "Redis answers over 5% of the commands with an error."
      - alert: ProxyRefusesClients
        expr: increase(thumbup_proxy_refused_clients_total[2m]) > 0
        annotations:
          summary: "The proxy is at --max-clients."
