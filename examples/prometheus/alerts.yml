# A starting point: set the thresholds from your own traffic.
groups:
  - name: caphost
    rules:
      - alert: CaphostDown
        expr: up{job="caphost"} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped: it is down, or the scraper's key has ended"

      - alert: CaphostLedgerAway
        expr: caphost_ledger_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot reach its ledger, and refuses every call"

      - alert: CaphostUpkeepFailing
        expr: caphost_upkeep_failing == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The task {{ $labels.task }} keeps failing on {{ $labels.instance }}; caphost status says why"

      - alert: CaphostActionsUnresolved
        expr: max(caphost_actions_unresolved) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} actions may or may not have happened; check each, and run caphost execution resolve"

      - alert: CaphostCallsFailing
        expr: |
          sum by (capability) (rate(caphost_calls_total{outcome=~"provider_.*|outcome_unknown|internal|ledger_unavailable|overloaded"}[5m]))
            / sum by (capability) (rate(caphost_calls_total[5m])) > 0.05
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.capability }} fail by no fault of their callers"

      - alert: CaphostOutcomesUnknown
        expr: sum by (provider) (increase(caphost_executions_total{status="unknown"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} was handed calls, and no answer was recorded"

      - alert: CaphostProviderDown
        expr: caphost_provider_available == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} is not offered on {{ $labels.instance }}; the console says why"

      - alert: CaphostProviderRestarting
        expr: increase(caphost_provider_restarts_total[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} keeps being restarted on {{ $labels.instance }}"

      # This also sees the failures that failover hides from callers.
      - alert: CaphostProviderFailing
        expr: caphost_provider_condition{condition="failing"} == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Calls to {{ $labels.provider }} fail on {{ $labels.instance }}; the console has the cause"

      # A failing provider's circuit goes from open to half-open and back.
      - alert: CaphostCircuitOpen
        expr: caphost_provider_failing_capabilities > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} kept failing, and no call to it has succeeded since"

      - alert: CaphostProviderSaturated
        expr: |
          sum by (provider) (rate(caphost_attempts_total{outcome="provider_busy"}[5m]))
            / sum by (provider) (rate(caphost_attempts_total[5m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.provider }} turns away {{ $value | humanizePercentage }} of its calls as busy"

      - alert: CaphostProviderSlow
        expr: histogram_quantile(0.95, sum by (provider, le) (rate(caphost_execution_duration_seconds_bucket[10m]))) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One call in twenty to {{ $labels.provider }} takes over {{ $value | humanizeDuration }}"

      # Every host reports the whole ledger's backlog, hence max.
      - alert: CaphostEventsStuck
        expr: min(caphost_events_up) == 0 or max(caphost_outbox_events) > 10000
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Events are piling up in the ledger instead of reaching NATS"

      - alert: CaphostConsumerBehind
        expr: max by (consumer) (caphost_consumer_lag_events) > 10000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.consumer }} consumer is {{ $value }} events behind"

      - alert: CaphostReloadRefused
        expr: caphost_config_reload_ok == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its configuration file, and would not start with it"

      - alert: CaphostTenantOverQuota
        expr: sum by (tenant) (increase(caphost_tenant_calls_total{result="quota_exceeded"}[10m])) > 0
        labels: { severity: info }
        annotations:
          summary: "{{ $labels.tenant }} has used up its quota"
