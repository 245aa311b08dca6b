apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {name: csimux, namespace: kube-system}
spec:
  selector:
    matchExpressions:
      - {key: app, operator: In, values: [csi-front, csi-replica, ebs-csi-controller]}
  podMetricsEndpoints:
    - port: health
