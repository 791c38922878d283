# The parts to add to your own prometheus.yml. The target is `seckill metrics`.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: seckill
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9788"]
