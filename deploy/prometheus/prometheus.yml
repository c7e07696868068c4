# For the Compose stack. The rules rely on these two job names and on the `cell` target label.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

alerting:
  alertmanagers:
    - static_configs:
        - targets: [alertmanager:9093]

scrape_configs:
  - job_name: placerd
    static_configs:
      - targets: [placerd-1:9464, placerd-2:9464]
        labels: {cell: main}
  - job_name: placerd-alerts
    static_configs:
      - targets: [alerts:9465]
        labels: {cell: main}
