# For the Prometheus operator, which ignores prometheus.io annotations. Put it in the controller's namespace.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: csimux}
spec:
  selector:
    matchExpressions: [{key: csimux/for, operator: Exists}]
  jobLabel: csimux/for
  podMetricsEndpoints: [{port: csimux}, {port: csimux-exporter}]
