# For docker-compose.yml. See docs/monitoring.md.
global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kspine
    authorization:
      credentials_file: /secret/token
    dns_sd_configs: # an address for each copy of the worker
      - names: [worker]
        type: A
        port: 9464
        refresh_interval: 10s
