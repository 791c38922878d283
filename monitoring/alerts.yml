# Prometheus rules for the numbers that seckill.lua exports, scraped by a job named `seckill`.
groups:
  - name: seckill
    rules:
      - alert: SeckillSaleDamaged
        expr: redis_script_values{key="seckill_damaged_sales"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has {{ $value }} damaged sale(s), which refuse to sell"

      - alert: SeckillReplicaMissing
        # Nothing is sold meanwhile, so this does not wait.
        expr: >-
          redis_script_values{key="seckill_replicas_in_step"}
          < ignoring (key) redis_script_values{key="seckill_replicas_needed"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} has only {{ $value }} replica(s) in step, and refuses to sell"

      - alert: SeckillSaleFrozen
        expr: redis_script_values{key=~"seckill_frozen_sales|seckill_freeze_new_sales"} > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} may have lost orders, and its sales stay frozen until a person looks"

      - alert: SeckillExpiryBacklog
        # A busy server nearly always has some hold that fell due a moment ago; the lag tells them apart.
        expr: >-
          redis_script_values{key="seckill_expiry_backlog"} > 0
          and ignoring (key) redis_script_values{key="seckill_expiry_lag_ms"} > 1000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Unpaid stock is not returning in {{ $value }} sale(s) on {{ $labels.instance }}"

      - alert: SeckillServingBacklog
        # A large draw is behind for some seconds while it is ranked and served; the minute covers that.
        expr: >-
          redis_script_values{key="seckill_serving_backlog"} > 0
          and ignoring (key) redis_script_values{key="seckill_serving_lag_ms"} > 1000
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "The waiting list is not being served in {{ $value }} sale(s) on {{ $labels.instance }}"

      - alert: SeckillEvictionRisk
        expr: redis_script_values{key="seckill_eviction_risk"} > 0
        labels:
          severity: warning
        annotations:
          summary: "The maxmemory-policy of {{ $labels.instance }} can evict a whole sale"

      - alert: SeckillMetricsMissing
        expr: up{job="seckill"} unless on (instance) redis_script_values{key="seckill_sales"}
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} reports nothing: its exporter, server or module is gone"
