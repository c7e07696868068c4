apiVersion: v1
kind: Node
metadata:
  name: n1
  labels:
    kubernetes.io/hostname: n1
    topology.kubernetes.io/region: eu
    topology.kubernetes.io/zone: eu-a
spec:
  providerID: aws:///eu-a/i-1
status:
  allocatable: {cpu: 3920m, memory: 16Gi, ephemeral-storage: 10Gi, pods: "110", hugepages-2Mi: 4Gi}
  conditions:
    - type: Ready
      status: "True"
---
apiVersion: v1
kind: Node
metadata:
  name: n2
  labels:
    kubernetes.io/hostname: n2
    topology.kubernetes.io/region: eu
    topology.kubernetes.io/zone: eu-b
spec:
  unschedulable: false
  taints:
    - key: dedicated
      value: shop
      effect: NoSchedule
status:
  allocatable: {cpu: 4, memory: 16Gi, ephemeral-storage: 10Gi, pods: "110"}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web, version: "1.10"}
    spec:
      containers:
        - name: web
          image: web
          resources:
            requests: {cpu: 0.5, memory: 1Gi}
      tolerations:
        - key: dedicated
          operator: Exists
      topologySpreadConstraints:
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
