# Prometheus rules for `seckill metrics`, scraped by a job named `seckill`.
groups:
  - name: seckill
    rules:
      - alert: SeckillSaleDamaged
        expr: seckill_damaged_sales > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }} has {{ $value }} damaged sale(s), which refuse to sell"

      - alert: SeckillReplicaMissing
        # Nothing is sold meanwhile, so this does not wait.
        expr: seckill_replicas_in_step < seckill_replicas_needed
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }} has only {{ $value }} replica(s) in step, and refuses to sell"

      - alert: SeckillSaleFrozen
        expr: seckill_frozen_sales > 0 or seckill_freeze_new_sales > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.server }} may have lost orders, and its sales stay frozen until a person looks"

      - alert: SeckillExpiryBacklog
        # A busy server nearly always has some hold that fell due a moment ago; the lag tells them apart.
        expr: seckill_expiry_backlog > 0 and seckill_expiry_lag_ms > 1000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Unpaid stock is not returning in {{ $value }} sale(s) on {{ $labels.server }}"

      - alert: SeckillServingBacklog
        # A large draw is behind for some seconds while it is ranked and served; the minute covers that.
        expr: seckill_serving_backlog > 0 and seckill_serving_lag_ms > 1000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The waiting list is not being served in {{ $value }} sale(s) on {{ $labels.server }}"

      - alert: SeckillEvictionRisk
        expr: seckill_eviction_risk > 0
        labels:
          severity: warning
        annotations:
          summary: "The maxmemory-policy of {{ $labels.server }} can evict a whole sale"

      - alert: SeckillSyncStalled
        # A busy sale always has some lag. What matters is whether the copy moves.
        expr: seckill_sync_lag_events > 0 and changes(seckill_sync_copied_events[1m]) == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $value }} event(s) of {{ $labels.sale }} are not reaching the database"

      - alert: SeckillEventsRefused
        expr: seckill_sync_refused_events > 0
        labels:
          severity: critical
        annotations:
          summary: "Your tables have refused {{ $value }} event(s) of {{ $labels.sale }}"

      - alert: SeckillMetricsMissing
        expr: up{job="seckill"} == 0 or seckill_server_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.server $labels.instance }} does not answer, so the other alerts are blind"

      - alert: SeckillDatabaseMissing
        expr: seckill_database_up == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} cannot read the tables of sync"

      - alert: SeckillSeriesOmitted
        expr: seckill_omitted_series > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} leaves {{ $value }} series out"
