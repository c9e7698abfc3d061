rule_files: [../../deploy/proxy-alerts.yml]
tests:
  - interval: 30s
    input_series:
      - {series: 'thumbup_proxy_up{node="a"}', values: 0x12}
      - {series: 'thumbup_proxy_tracking{node="a"}', values: 0x12}
      - {series: 'thumbup_proxy_up{node="b"}', values: 1x12}
      - {series: 'thumbup_proxy_tracking{node="b"}', values: 0x12}
      - {series: 'thumbup_proxy_hot_key_uncached_per_second{key="a",reason="changing"}', values: 5000x12}
      - {series: 'thumbup_proxy_hot_key_uncached_per_second{key="b",reason="excluded"}', values: 5000x12}
      - {series: 'thumbup_proxy_reply_seconds_bucket{le="0.05"}', values: 0+90x12}
      - {series: 'thumbup_proxy_reply_seconds_bucket{le="0.1"}', values: 0+100x12}
      - {series: 'thumbup_proxy_reply_seconds_bucket{le="+Inf"}', values: 0+100x12}
      - {series: thumbup_proxy_commands_total, values: 0+100x12}
      - {series: thumbup_proxy_error_replies_total, values: 0+10x12}
      - {series: thumbup_proxy_refused_clients_total, values: 0+1x12}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="ProxyCannotReachRedis"}', value: 1}
          - {labels: '{alertname="ProxyCachesNothing"}', value: 1}
          - {labels: '{alertname="ProxyHotKeyIsNotCached"}', value: 1}
          - {labels: '{alertname="ProxyIsSlow"}', value: 1}
          - {labels: '{alertname="ProxyClientsGetErrors"}', value: 1}
          - {labels: '{alertname="ProxyRefusesClients"}', value: 1}
