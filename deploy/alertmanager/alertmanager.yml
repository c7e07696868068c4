# A sample for the alerts of `placerd alerts` and placerd's alert rules; see docs/monitoring.md.
# Put in your own teams, and replace each webhook with a real address or another integration.

route:
  receiver: platform-chat
  # One notification for all that a fault does to a team in a zone.
  group_by: [cell, alertname, zone]
  # Keep this above the agents' heartbeat period. A zone's nodes expire over that time, and their
  # alerts must still be waiting when zone_offline arrives to inhibit them.
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    # It always fires, and its receiver pages when it stops coming.
    - matchers: ['alertname="PlacerdDeadMansSwitch"']
      receiver: dead-mans-switch
      group_wait: 0s
      group_interval: 1m
      repeat_interval: 50s
    - matchers: ['level="info"']
      receiver: nobody
    - matchers: ['team="shop"']
      receiver: shop-chat
      routes:
        - matchers: ['level="critical"']
          receiver: shop-pager
    - matchers: ['team="data"']
      receiver: data-chat
      routes:
        - matchers: ['level="critical"']
          receiver: data-pager
    # Zones, rules, the cell, the daemon, and any team that has no route above.
    - matchers: ['level="critical"']
      receiver: platform-pager

inhibit_rules:
  # A dead zone stands for its nodes. Teams still hear about their workloads.
  # A cordoned zone is only info, which nobody hears of, so it must not hide a blocked drain.
  - source_matchers: ['kind="zone_offline"', 'level="critical"']
    target_matchers: ['node!=""']
    equal: [cell, zone]

receivers:
  - name: nobody
  - name: dead-mans-switch
    webhook_configs:
      - url: http://hooks.invalid/dead-mans-switch
        send_resolved: false
  - name: platform-chat
    webhook_configs:
      - url: http://hooks.invalid/platform-chat
  - name: platform-pager
    webhook_configs:
      - url: http://hooks.invalid/platform-pager
  - name: shop-chat
    webhook_configs:
      - url: http://hooks.invalid/shop-chat
  - name: shop-pager
    webhook_configs:
      - url: http://hooks.invalid/shop-pager
  - name: data-chat
    webhook_configs:
      - url: http://hooks.invalid/data-chat
  - name: data-pager
    webhook_configs:
      - url: http://hooks.invalid/data-pager
