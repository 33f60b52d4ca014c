# Prometheus rules for a scrape job named `gangway`. docs/operate/runbook.md says what to do about each.
groups:
  - name: gangway
    rules:
      - alert: GangwayDown
        expr: up{job="gangway"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Gangway does not answer on {{ $labels.instance }}"

      - alert: GangwayRestarting
        expr: changes(process_start_time_seconds{job="gangway"}[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "Gangway keeps restarting on {{ $labels.instance }}"

      - alert: GangwayUnhealthy
        expr: part_health{job="gangway"} > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The part {{ $labels.part }} is degraded or down"

      - alert: GangwayErrors
        expr: >-
          sum by (instance) (rate(http_requests_total{job="gangway", status=~"5.."}[5m]))
          / sum by (instance) (rate(http_requests_total{job="gangway"}[5m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Over 5% of requests fail on {{ $labels.instance }}"

      - alert: GangwaySlow
        expr: >-
          histogram_quantile(0.95, sum by (instance, le)
          (rate(http_request_duration_seconds_bucket{job="gangway"}[5m]))) > 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One request in twenty takes over a second on {{ $labels.instance }}"

      - alert: GangwayLedgerBroken
        expr: ledger_broken_chains{job="gangway"} > 0
        labels: { severity: critical }
        annotations:
          summary: "The audit trail does not verify"

      - alert: GangwayMessagesFailed
        expr: outbox_depth{job="gangway", state="failed"} > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Some mail or other messages were given up on"

      - alert: GangwayFundsLow
        expr: join_affordable_accounts{job="gangway"} < 5
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Join's funds cover {{ $value }} more accounts"

      - alert: GangwayScanBehind
        expr: join_chain_lag_seconds{job="gangway"} > 300
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "Orders are waiting, and the scan of Blurt is over five minutes behind"

      - alert: GangwayNodesFew
        expr: >-
          join_pool_healthy_nodes{job="gangway"} < join_pool_nodes
          and join_pool_healthy_nodes <= join_pool_quorum
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A node is out, and there is none to spare"

      - alert: GangwayRailClosed
        expr: join_closed_rails{job="gangway"} > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "A way to pay is closed"

      - alert: GangwayMarketBehind
        expr: market_lag_blocks{job="gangway"} > 200
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Market is {{ $value }} blocks behind the head"
