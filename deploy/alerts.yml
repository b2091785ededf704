# Prometheus alert rules. See docs/reference/monitoring.md. They expect the scrape job to be named `surefoot`.
# Every server reports the same figures from the database, so the rules take the maximum and not the sum.
groups:
  - name: surefoot-deployment
    rules:
      - alert: SurefootDown
        expr: up{job="surefoot"} == 0 or absent(up{job="surefoot"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Prometheus gets no metrics from Surefoot {{ $labels.instance }}
          description: Check that `surefoot serve` runs, and that the scrape sends SUREFOOT_METRICS_TOKEN.

      - alert: SurefootNotReady
        expr: max by (check) (surefoot_check_failing) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Surefoot's {{ $labels.check }} check fails
          description: GET /readyz says what is wrong, and the server's log has the cause.

      - alert: SurefootRefusesWebhooks
        expr: sum(rate(surefoot_delivery_seconds_count{status="503"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Surefoot answers webhooks with 503
          description: A flow is paused, or the database or Temporal is down. Senders may give up.

      - alert: SurefootWebhooksSlow
        expr: histogram_quantile(0.95, sum by (le) (rate(surefoot_delivery_seconds_bucket[5m]))) > 2.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: One webhook in twenty takes over {{ $value | humanizeDuration }} to be accepted
          description: Senders may time out. Look at the load of the database and of Temporal.

      - alert: SurefootRunsQueued
        expr: max by (flow) (surefoot_flow_queued_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.flow }} has waited {{ $value | humanizeDuration }} for a worker
          description: Start a worker, or add more.

  - name: surefoot-flows
    rules:
      - alert: SurefootOutcomeUnknown
        expr: max by (flow) (surefoot_inbox_items{kind=~"unknown_write|unknown_records"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A write of {{ $labels.flow }} may or may not have been applied
          description: Nothing is sent again until someone checks at the other end, and settles it in the inbox.

      - alert: SurefootUndoIncomplete
        expr: max by (flow) (surefoot_inbox_items{kind="undo"}) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A failed run of {{ $labels.flow }} is not fully undone
          description: Some of its writes still stand. See the inbox.

      - alert: SurefootFlowPaused
        expr: max by (flow) (surefoot_inbox_items{kind="paused"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The flow {{ $labels.flow }} is paused after failures, or holds deliveries
          description: Fix the cause, then run `surefoot flows enable`.

      - alert: SurefootFlowFailing
        expr: |
          max by (flow) (surefoot_recent_runs{status="failed"}) >= 3
          and max by (flow) (surefoot_recent_runs{status="failed"})
            / sum by (flow) (max by (flow, status) (surefoot_recent_runs)) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} runs of {{ $labels.flow }} have failed in the last hour, over a tenth of all"
          description: List them with `surefoot runs list --status failed`.

      - alert: SurefootConnectionDown
        expr: max by (connection) (surefoot_inbox_items{kind="down"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests to {{ $labels.connection }} keep failing
          description: The connection counts as down until one succeeds.

      - alert: SurefootErrorsWaiting
        expr: max by (flow) (surefoot_flow_open_errors) > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: The error queue of {{ $labels.flow }} has not been empty for a day
          description: These records wait to be fixed and sent again, or resolved.
