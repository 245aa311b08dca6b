# Like Azure Disk's: root, hostNetwork, flags with one dash, the driver last, a probe on localhost.
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-azuredisk-controller-sa, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: csi-azuredisk-controller, namespace: kube-system}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}} # a node has room for one
  selector:
    matchLabels: {app: csi-azuredisk-controller}
  template:
    metadata:
      labels: {app: csi-azuredisk-controller}
    spec:
      hostNetwork: true
      serviceAccountName: csi-azuredisk-controller-sa
      containers:
        - name: csi-attacher
          image: example.com/csi-attacher:1
          args: [-csi-address=$(ADDRESS), -timeout=600s, -leader-election]
          env: [{name: ADDRESS, value: /csi/csi.sock}]
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: liveness-probe
          image: example.com/livenessprobe:1
          args: [--csi-address=/csi/csi.sock, --probe-timeout=3s, "--http-endpoint=localhost:29602"]
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: azuredisk
          image: example.com/driver:1
          args: [--endpoint=$(CSI_ENDPOINT)]
          env: [{name: CSI_ENDPOINT, value: "unix:///csi/csi.sock"}]
          ports: [{name: metrics, containerPort: 29604}]
          livenessProbe:
            httpGet: {host: localhost, path: /healthz, port: 29602}
            initialDelaySeconds: 30
            timeoutSeconds: 10
            periodSeconds: 30
            failureThreshold: 5
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
      volumes:
        - {name: socket-dir, emptyDir: {}}
