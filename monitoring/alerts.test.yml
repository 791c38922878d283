# When the rules that wait do fire, and when they stay quiet: promtool test rules alerts.test.yml
rule_files:
  - alerts.yml
evaluation_interval: 15s

tests:
  - name: a backlog fires after a minute, and only where it lags
    interval: 15s
    input_series:
      - series: redis_script_values{instance="stuck", key="seckill_expiry_backlog"}
        values: 2x8
      - series: redis_script_values{instance="stuck", key="seckill_expiry_lag_ms"}
        values: 2000+15000x8
      - series: redis_script_values{instance="busy", key="seckill_expiry_backlog"}
        values: 5x8
      - series: redis_script_values{instance="busy", key="seckill_expiry_lag_ms"}
        values: 8 2500 12 4 9 15 3 7 11
    alert_rule_test:
      - alertname: SeckillExpiryBacklog
        eval_time: 45s
      - alertname: SeckillExpiryBacklog
        eval_time: 90s
        exp_alerts:
          - exp_labels: { instance: stuck, key: seckill_expiry_backlog, severity: warning }
            exp_annotations:
              summary: Unpaid stock is not returning in 2 sale(s) on stuck

  - name: a list that is not served fires after a minute, and a draw does not
    interval: 15s
    input_series:
      - series: redis_script_values{instance="stuck", key="seckill_serving_backlog"}
        values: 1x8
      - series: redis_script_values{instance="stuck", key="seckill_serving_lag_ms"}
        values: 2000+15000x8
      - series: redis_script_values{instance="drawing", key="seckill_serving_backlog"}
        values: 0 0 1 0 1 0 1 0 0
      - series: redis_script_values{instance="drawing", key="seckill_serving_lag_ms"}
        values: 0 0 4000 0 3000 0 4500 0 0
    alert_rule_test:
      - alertname: SeckillServingBacklog
        eval_time: 45s
      - alertname: SeckillServingBacklog
        eval_time: 90s
        exp_alerts:
          - exp_labels: { instance: stuck, key: seckill_serving_backlog, severity: warning }
            exp_annotations:
              summary: The waiting list is not being served in 1 sale(s) on stuck

  - name: silence fires after a minute, and other Redis servers are left alone
    interval: 15s
    input_series:
      - series: up{job="seckill", instance="silent"}
        values: 1x8
      - series: up{job="seckill", instance="well"}
        values: 1x8
      - series: redis_script_values{job="seckill", instance="well", key="seckill_sales"}
        values: 0x8
      - series: up{job="redis", instance="cache"}
        values: 1x8
    alert_rule_test:
      - alertname: SeckillMetricsMissing
        eval_time: 45s
      - alertname: SeckillMetricsMissing
        eval_time: 90s
        exp_alerts:
          - exp_labels: { job: seckill, instance: silent, severity: critical }
            exp_annotations:
              summary: "silent reports nothing: its exporter, server or module is gone"
