# The parts to add to your own prometheus.yml. List one exporter for each server, replicas too.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: seckill
    scrape_interval: 15s
    static_configs:
      - targets: ["127.0.0.1:9121"]
