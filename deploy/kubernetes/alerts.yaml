apiVersion: apps/v1
kind: Deployment
metadata:
  name: placerd-alerts
spec:
  replicas: 1
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: placerd-alerts}
  template:
    metadata:
      labels: {app.kubernetes.io/name: placerd-alerts}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9465"}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false  # they would be PLACERD_* variables, like the settings
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumes:
        - name: secrets
          secret: {secretName: placerd-alerts, optional: true}
      containers:
        - name: placerd-alerts
          image: placerd
          args: [alerts]
          ports:
            - {name: http, containerPort: 9465}
          envFrom:
            - configMapRef: {name: placerd}
          env:
            - name: PLACERD_KAFKA_USER
              valueFrom:
                secretKeyRef: {name: placerd-alerts, key: kafka-user, optional: true}
          volumeMounts:
            - {name: secrets, mountPath: /etc/placerd, readOnly: true}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 3
          resources:
            requests: {cpu: 50m, memory: 512Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: placerd-alerts
  labels: {app.kubernetes.io/name: placerd-alerts}
spec:
  selector: {app.kubernetes.io/name: placerd-alerts}
  ports:
    - {name: http, port: 9465, targetPort: http}
