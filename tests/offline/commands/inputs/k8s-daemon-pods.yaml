# A DaemonSet's pods without the DaemonSet.
apiVersion: v1
kind: Node
metadata:
  name: ash
  labels: {kubernetes.io/hostname: ash}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Node
metadata:
  name: birch
  labels: {kubernetes.io/hostname: birch}
status:
  allocatable: {cpu: '4', memory: 16Gi, pods: '110'}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-aa
  labels: {app: logs}
  ownerReferences:
  - {kind: DaemonSet, name: logs, controller: true}
spec:
  nodeName: ash
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchFields:
          - key: metadata.name
            operator: In
            values: [ash]
  containers:
  - name: main
    image: registry.example/app:1
    resources:
      requests: {cpu: 50m}
status: {phase: Running}
---
apiVersion: v1
kind: Pod
metadata:
  name: logs-bb
  labels: {app: logs}
  ownerReferences:
  - {kind: DaemonSet, name: logs, controller: true}
spec:
  nodeName: birch
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
        - matchFields:
          - key: metadata.name
            operator: In
            values: [birch]
  containers:
  - name: main
    image: registry.example/app:1
    resources:
      requests: {cpu: 50m}
status: {phase: Running}
