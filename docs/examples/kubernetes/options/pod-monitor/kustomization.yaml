# For the Prometheus operator, which ignores the prometheus.io annotations. It suits either layout.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - pod-monitor.yaml
