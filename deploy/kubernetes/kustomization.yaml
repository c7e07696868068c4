# Edit the image and the settings here, or lay an overlay over it. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: placerd
resources: [namespace.yaml, daemon.yaml, alerts.yaml]
images:
  - name: placerd
    newName: registry.example.com/placerd
    newTag: 0.1.0
configMapGenerator:
  - name: placerd
    literals:
      - PLACERD_CELL=main
      - PLACERD_KAFKA=kafka.kafka:9092
      # - PLACERD_KAFKA_CA_FILE=/etc/placerd/kafka-ca.pem
      # - PLACERD_KAFKA_SASL=SCRAM-SHA-512
      # - PLACERD_KAFKA_PASSWORD_FILE=/etc/placerd/kafka-password
      - PLACERD_ALERTMANAGERS=http://alertmanager.monitoring:9093
