# Like the hostpath driver's: one pod serves the node's calls too, on a socket that the kubelet dials.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: csi-hostpathplugin, namespace: kube-system}
spec:
  serviceName: csi-hostpathplugin
  replicas: 1
  selector:
    matchLabels: {app: csi-hostpathplugin}
  template:
    metadata:
      labels: {app: csi-hostpathplugin}
    spec:
      containers:
        - name: hostpath
          image: example.com/driver:1
          args: [--endpoint=$(CSI_ENDPOINT)]
          env: [{name: CSI_ENDPOINT, value: "unix:///csi/csi.sock"}]
          securityContext: {privileged: true}
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: node-driver-registrar
          image: example.com/csi-node-driver-registrar:1
          args: [--csi-address=/csi/csi.sock]
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: csi-attacher
          image: example.com/csi-attacher:1
          args: [-csi-address=/csi/csi.sock]
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
      volumes:
        - name: socket-dir
          hostPath: {path: /var/lib/kubelet/plugins/csi-hostpath, type: DirectoryOrCreate}
