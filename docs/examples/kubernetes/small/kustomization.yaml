# The small layout: csimux added to the AWS EBS controller. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - controller.yaml # your Deployment, or the kustomization that you install the driver from
  - csimux.yaml
components:
  # - ../options/pod-monitor
images: # give it your own newName
  - {name: example.com/csimux, newName: example.com/csimux, newTag: 0.3.0}
patches:
  # Added after the attacher's own flags, so these win and the rest stay. Without the first, a volume
  # can wait 5 minutes after its fence has lifted.
  - target: {kind: Deployment, name: ebs-csi-controller}
    patch: |
      - {op: test, path: /spec/template/spec/containers/2/name, value: csi-attacher}
      - {op: add, path: /spec/template/spec/containers/2/args/-, value: --retry-interval-max=10s}
      - {op: add, path: /spec/template/spec/containers/2/args/-, value: --leader-election-retry-period=2s}
  - target: {kind: Deployment, name: ebs-csi-controller}
    path: add-csimux.yaml
