# promtool test rules alerts_test.yml
rule_files: [alerts.yml]

tests:
  - name: A healthy host, with brief or small troubles, fires nothing
    interval: 1m
    input_series:
      - { series: 'up{job="caphost"}', values: 1x30 }
      - { series: 'caphost_ledger_up', values: 1x30 }
      - { series: 'caphost_upkeep_failing{task="retention"}', values: 0x30 }
      - { series: 'caphost_actions_unresolved', values: 1x5 0x24 }
      - { series: 'caphost_calls_total{capability="echo",outcome="succeeded"}', values: 0+60x30 }
      - { series: 'caphost_calls_total{capability="echo",outcome="not_covered"}', values: 0+60x30 }
      - { series: 'caphost_calls_total{capability="echo",outcome="provider_failed"}', values: 0+1x30 }
      - { series: 'caphost_executions_total{provider="first",status="unknown"}', values: 3x30 }
      - { series: 'caphost_provider_available{provider="first"}', values: 1x30 }
      - { series: 'caphost_provider_restarts_total{provider="first"}', values: 0x20 1x9 }
      - { series: 'caphost_provider_condition{provider="first",condition="running"}', values: 1x30 }
      - { series: 'caphost_provider_condition{provider="first",condition="failing"}', values: 0x30 }
      - { series: 'caphost_provider_failing_capabilities{provider="first"}', values: 0x27 1x2 }
      - { series: 'caphost_attempts_total{provider="first",outcome="succeeded"}', values: 0+60x30 }
      - { series: 'caphost_attempts_total{provider="first",outcome="provider_busy"}', values: 0+1x30 }
      - { series: 'caphost_execution_duration_seconds_bucket{provider="first",le="10"}', values: 0+60x30 }
      - { series: 'caphost_execution_duration_seconds_bucket{provider="first",le="30"}', values: 0+60x30 }
      - { series: 'caphost_execution_duration_seconds_bucket{provider="first",le="+Inf"}', values: 0+60x30 }
      - { series: 'caphost_events_up', values: 1x30 }
      - { series: 'caphost_outbox_events', values: 40x30 }
      - { series: 'caphost_consumer_lag_events{consumer="usage"}', values: 40x30 }
      - { series: 'caphost_config_reload_ok', values: 1x30 }
      - { series: 'caphost_tenant_calls_total{tenant="acme",result="quota_exceeded"}', values: 5x30 }
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 30m
        exp_samples: []

  - name: Each lasting trouble fires its alert
    interval: 1m
    input_series:
      - { series: 'up{job="caphost"}', values: 0x30 }
      - { series: 'caphost_ledger_up', values: 0x30 }
      - { series: 'caphost_upkeep_failing{task="retention"}', values: 1x30 }
      - { series: 'caphost_actions_unresolved', values: 2x30 }
      - { series: 'caphost_calls_total{capability="echo",outcome="succeeded"}', values: 0+60x30 }
      - { series: 'caphost_calls_total{capability="echo",outcome="provider_failed"}', values: 0+20x30 }
      - { series: 'caphost_executions_total{provider="first",status="unknown"}', values: 0+1x30 }
      - { series: 'caphost_provider_available{provider="first"}', values: 0x30 }
      - { series: 'caphost_provider_restarts_total{provider="first"}', values: 0+1x30 }
      - { series: 'caphost_provider_condition{provider="first",condition="running"}', values: 0x30 }
      - { series: 'caphost_provider_condition{provider="first",condition="failing"}', values: 1x30 }
      - { series: 'caphost_provider_failing_capabilities{provider="first"}', values: 1x30 }
      - { series: 'caphost_attempts_total{provider="first",outcome="succeeded"}', values: 0+60x30 }
      - { series: 'caphost_attempts_total{provider="first",outcome="provider_busy"}', values: 0+20x30 }
      - { series: 'caphost_execution_duration_seconds_bucket{provider="first",le="10"}', values: 0+30x30 }
      - { series: 'caphost_execution_duration_seconds_bucket{provider="first",le="30"}', values: 0+60x30 }
      - { series: 'caphost_execution_duration_seconds_bucket{provider="first",le="+Inf"}', values: 0+60x30 }
      - { series: 'caphost_events_up', values: 0x30 }
      - { series: 'caphost_outbox_events', values: 40x30 }
      - { series: 'caphost_consumer_lag_events{consumer="usage"}', values: 20000x30 }
      - { series: 'caphost_config_reload_ok', values: 0x30 }
      - { series: 'caphost_tenant_calls_total{tenant="acme",result="quota_exceeded"}', values: 0+1x30 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 30m
        exp_samples:
          - { labels: '{alertname="CaphostDown"}', value: 1 }
          - { labels: '{alertname="CaphostLedgerAway"}', value: 1 }
          - { labels: '{alertname="CaphostUpkeepFailing"}', value: 1 }
          - { labels: '{alertname="CaphostActionsUnresolved"}', value: 1 }
          - { labels: '{alertname="CaphostCallsFailing"}', value: 1 }
          - { labels: '{alertname="CaphostOutcomesUnknown"}', value: 1 }
          - { labels: '{alertname="CaphostProviderDown"}', value: 1 }
          - { labels: '{alertname="CaphostProviderRestarting"}', value: 1 }
          - { labels: '{alertname="CaphostProviderFailing"}', value: 1 }
          - { labels: '{alertname="CaphostCircuitOpen"}', value: 1 }
          - { labels: '{alertname="CaphostProviderSaturated"}', value: 1 }
          - { labels: '{alertname="CaphostProviderSlow"}', value: 1 }
          - { labels: '{alertname="CaphostEventsStuck"}', value: 1 }
          - { labels: '{alertname="CaphostConsumerBehind"}', value: 1 }
          - { labels: '{alertname="CaphostReloadRefused"}', value: 1 }
          - { labels: '{alertname="CaphostTenantOverQuota"}', value: 1 }
    alert_rule_test:
      - alertname: CaphostCallsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: critical, capability: echo }
            exp_annotations: { summary: 25% of calls to echo fail by no fault of their callers }
