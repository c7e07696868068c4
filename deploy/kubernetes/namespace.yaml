apiVersion: v1
kind: Namespace
metadata:
  name: placerd
  labels:
    pod-security.kubernetes.io/enforce: restricted
