apiVersion: 1
providers:
  - name: kspine
    type: file
    options:
      path: /etc/grafana/dashboards
