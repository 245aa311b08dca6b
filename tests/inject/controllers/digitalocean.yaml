# Like DigitalOcean's: a StatefulSet of one, root, no liveness sidecar and no leader election.
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-do-controller-sa, namespace: kube-system}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: csi-do-controller, namespace: kube-system}
spec:
  serviceName: csi-do
  replicas: 1
  selector:
    matchLabels: {app: csi-do-controller}
  template:
    metadata:
      labels: {app: csi-do-controller}
      annotations: {kubectl.kubernetes.io/default-container: csi-do-plugin}
    spec:
      serviceAccountName: csi-do-controller-sa
      containers:
        - name: csi-attacher
          image: example.com/csi-attacher:1
          args: [--csi-address=$(ADDRESS), --timeout=2m]
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csi.sock}]
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-do-plugin
          image: example.com/driver:1
          args: [--endpoint=$(CSI_ENDPOINT)]
          env: [{name: CSI_ENDPOINT, value: "unix:///var/lib/csi/sockets/pluginproxy/csi.sock"}]
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
      volumes:
        - {name: socket-dir, emptyDir: {}}
