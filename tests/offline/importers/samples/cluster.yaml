service_type: mon
placement:
  label: mon
  count: 3
---
service_type: rgw
service_id: shop
service_name: rgw.shop
placement:
  host_pattern:
    pattern: edge-[0-9]
    pattern_type: regex
  count_per_host: 2
spec:
  rgw_frontend_port: 8080
---
service_type: mgr
unmanaged: false
placement:
  hosts:
    - store-1
    - store-2
---
service_type: host
hostname: store-1
addr: 192.0.2.1
labels: [mon, _admin]
location:
  rack: r1
---
service_type: host
hostname: store-2
labels:
  - mon
---
service_type: host
hostname: edge-1
