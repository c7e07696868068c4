apiVersion: 1
providers:
  - name: placerd
    folder: placerd
    type: file
    allowUiUpdates: false
    options:
      path: /var/lib/grafana/dashboards
