# For the Prometheus Operator. A PodMonitor also reaches a daemon that isn't ready.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: shadowd
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {app.kubernetes.io/name: shadowd}
  podMetricsEndpoints:
    - port: http
      # shadowd's `namespace` label names a cache, so the pod's must neither replace it nor stand in for it.
      honorLabels: true
      relabelings:
        - {action: labeldrop, regex: namespace}
      authorization:
        credentials: {name: shadowd, key: SHADOWD_READ_TOKEN}
