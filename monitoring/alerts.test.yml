# When the rules that wait do fire, and when they stay quiet: promtool test rules alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 15s

tests:
  - name: a backlog fires after a minute, and only where it lags
    interval: 15s
    input_series:
      - series: seckill_expiry_backlog{server="stuck"}
        values: 2x8
      - series: seckill_expiry_lag_ms{server="stuck"}
        values: 2000+15000x8
      - series: seckill_expiry_backlog{server="busy"}
        values: 5x8
      - series: seckill_expiry_lag_ms{server="busy"}
        values: 8 2500 12 4 9 15 3 7 11
    alert_rule_test:
      - alertname: SeckillExpiryBacklog
        eval_time: 45s
      - alertname: SeckillExpiryBacklog
        eval_time: 90s
        exp_alerts:
          - exp_labels: { server: stuck, severity: warning }
            exp_annotations:
              summary: Unpaid stock is not returning in 2 sale(s) on stuck

  - name: a list that is not served fires after a minute, and a draw does not
    interval: 15s
    input_series:
      - series: seckill_serving_backlog{server="stuck"}
        values: 1x8
      - series: seckill_serving_lag_ms{server="stuck"}
        values: 2000+15000x8
      - series: seckill_serving_backlog{server="drawing"}
        values: 0 0 1 0 1 0 1 0 0
      - series: seckill_serving_lag_ms{server="drawing"}
        values: 0 0 4000 0 3000 0 4500 0 0
    alert_rule_test:
      - alertname: SeckillServingBacklog
        eval_time: 45s
      - alertname: SeckillServingBacklog
        eval_time: 90s
        exp_alerts:
          - exp_labels: { server: stuck, severity: warning }
            exp_annotations:
              summary: The waiting list is not being served in 1 sale(s) on stuck

  - name: a copy that stands still fires, and one that is only behind does not
    interval: 15s
    input_series:
      - series: seckill_sync_lag_events{sale="stuck"}
        values: 7x8
      - series: seckill_sync_copied_events{sale="stuck"}
        values: 100x8
      - series: seckill_sync_lag_events{sale="busy"}
        values: 500x8
      - series: seckill_sync_copied_events{sale="busy"}
        values: 100+9000x8
    alert_rule_test:
      - alertname: SeckillSyncStalled
        eval_time: 45s
      - alertname: SeckillSyncStalled
        eval_time: 90s
        exp_alerts:
          - exp_labels: { sale: stuck, severity: critical }
            exp_annotations:
              summary: 7 event(s) of stuck are not reaching the database

  - name: silence fires after a minute, and other jobs are left alone
    interval: 15s
    input_series:
      - series: up{job="seckill", instance="silent"}
        values: 0x8
      - series: up{job="seckill", instance="well"}
        values: 1x8
      - series: seckill_server_up{instance="well", server="gone"}
        values: 0x8
      - series: up{job="redis", instance="cache"}
        values: 0x8
      - series: seckill_database_up{instance="well"}
        values: 0x8
      - series: seckill_omitted_series{instance="well"}
        values: 40x8
    alert_rule_test:
      - alertname: SeckillMetricsMissing
        eval_time: 45s
      - alertname: SeckillMetricsMissing
        eval_time: 90s
        exp_alerts:
          - exp_labels: { job: seckill, instance: silent, severity: critical }
            exp_annotations:
              summary: silent does not answer, so the other alerts are blind
          - exp_labels: { instance: well, server: gone, severity: critical }
            exp_annotations:
              summary: gone does not answer, so the other alerts are blind
      - alertname: SeckillDatabaseMissing
        eval_time: 90s
        exp_alerts:
          - exp_labels: { instance: well, severity: critical }
            exp_annotations:
              summary: well cannot read the tables of sync
      - alertname: SeckillSeriesOmitted
        eval_time: 90s
        exp_alerts:
          - exp_labels: { instance: well, severity: warning }
            exp_annotations:
              summary: well leaves 40 series out
