apiVersion: apps/v1
kind: Deployment
metadata:
  name: placerd
spec:
  replicas: 2
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: placerd}
  template:
    metadata:
      labels: {app.kubernetes.io/name: placerd}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9464"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be PLACERD_* variables, like the settings
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: placerd}
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {app.kubernetes.io/name: placerd}
      volumes:
        - name: secrets
          secret: {secretName: placerd}
      containers:
        - name: placerd
          image: placerd
          args: [run]
          ports:
            - {name: http, containerPort: 9464}
          envFrom:
            - configMapRef: {name: placerd}
          env:
            - name: PLACERD_REDIS
              valueFrom:
                secretKeyRef: {name: placerd, key: redis}
            - name: PLACERD_KAFKA_USER
              valueFrom:
                secretKeyRef: {name: placerd, key: kafka-user, optional: true}
            - {name: PLACERD_TOKEN_FILE, value: /etc/placerd/token}
          volumeMounts:
            - {name: secrets, mountPath: /etc/placerd, readOnly: true}
          startupProbe:  # loading a large cell takes time
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:  # a standby that could take over is ready
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:  # decisions use one core, and simulations the other
            requests: {cpu: "1", memory: 2Gi}
            limits: {cpu: "2", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: placerd
  labels: {app.kubernetes.io/name: placerd}
spec:
  selector: {app.kubernetes.io/name: placerd}
  ports:
    - {name: http, port: 9464, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: placerd
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow  # or an outage of Kafka would block every node drain
  selector:
    matchLabels: {app.kubernetes.io/name: placerd}
