apiVersion: v1
kind: Node
metadata: {name: a}
status:
  allocatable: {cpu: "8", memory: 32Gi, nvidia.com/gpu: "4"}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: urgent}
value: 1000
globalDefault: false
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: compute, namespace: vision}
spec:
  hard:
    requests.cpu: 6500m
    requests.memory: 16Gi
    requests.nvidia.com/gpu: 2
    pods: 10
---
apiVersion: batch/v1
kind: Job
metadata: {name: train, namespace: vision}
spec:
  parallelism: 3
  completions: 3
  activeDeadlineSeconds: 3600
  suspend: false
  template:
    spec:
      priorityClassName: urgent
      restartPolicy: Never
      containers:
        - name: train
          resources:
            limits: {cpu: 2, nvidia.com/gpu: 1}
