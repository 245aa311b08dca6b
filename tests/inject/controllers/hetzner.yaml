# Like Hetzner's: one replica, root, sidecars that dial their default path, and a hasty probe.
apiVersion: v1
kind: ServiceAccount
metadata: {name: hcloud-csi-controller, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: hcloud-csi-controller, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: hcloud-csi-controller}
  template:
    metadata:
      labels: {app: hcloud-csi-controller}
      annotations:
    spec:
      serviceAccountName: hcloud-csi-controller
      securityContext: {fsGroup: 1001}
      initContainers:
      containers:
        - name: hcloud-csi-driver
          image: example.com/driver:1
          env: [{name: CSI_ENDPOINT, value: "unix:///run/csi/socket"}]
          ports: [{name: healthz, containerPort: 9808}]
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
            initialDelaySeconds: 10
            timeoutSeconds: 3
            periodSeconds: 2
            failureThreshold: 5
          volumeMounts: [{name: socket-dir, mountPath: /run/csi}]
        - name: csi-attacher
          image: example.com/csi-attacher:1
          volumeMounts: [{name: socket-dir, mountPath: /run/csi}]
        - name: liveness-probe
          image: example.com/livenessprobe:1
          volumeMounts: [{name: socket-dir, mountPath: /run/csi}]
      volumes:
        - {name: socket-dir, emptyDir: {}}
