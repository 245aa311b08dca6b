# The full layout: fronts, and replicas of the driver behind exporters. See docs/kubernetes.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kube-system
resources:
  - front.yaml
  - replicas.yaml
components:
  # - ../options/resizer
  # - ../options/snapshotter
  # - ../options/cert-manager
  # - ../options/pod-monitor
images: # give each your own newName, and a newTag
  - {name: example.com/csimux, newName: example.com/csimux, newTag: 0.3.0}
  - {name: example.com/your-csi-driver, newName: example.com/your-csi-driver}
  - {name: example.com/csi-attacher, newName: example.com/csi-attacher}
  - {name: example.com/csi-provisioner, newName: example.com/csi-provisioner}
  - {name: example.com/csi-resizer, newName: example.com/csi-resizer}
  - {name: example.com/csi-snapshotter, newName: example.com/csi-snapshotter}
