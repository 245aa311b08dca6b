# Like GCE PD's: one replica, root, hostNetwork, literal paths, sidecars with probes of their own,
# none on the driver, and a container that mounts no socket.
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-gce-pd-controller-sa, namespace: kube-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: csi-gce-pd-controller, namespace: kube-system}
spec:
  replicas: 1
  selector:
    matchLabels: {app: csi-gce-pd-controller}
  template:
    metadata:
      labels: {app: csi-gce-pd-controller}
    spec:
      hostNetwork: true
      serviceAccountName: csi-gce-pd-controller-sa
      containers:
        - name: csi-attacher
          image: example.com/csi-attacher:1
          args: [--csi-address=/csi/csi.sock, "--http-endpoint=:22012", --leader-election, --timeout=250s]
          ports: [{name: http-endpoint, containerPort: 22012}]
          livenessProbe:
            httpGet: {path: /healthz/leader-election, port: http-endpoint}
            initialDelaySeconds: 10
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 1
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: csi-resizer
          image: example.com/csi-resizer:1
          args: [--csi-address=/csi/csi.sock, "--http-endpoint=:22013", --leader-election]
          ports: [{name: resizer-http, containerPort: 22013}]
          livenessProbe:
            httpGet: {path: /healthz/leader-election, port: resizer-http}
            initialDelaySeconds: 10
            timeoutSeconds: 10
            periodSeconds: 20
            failureThreshold: 1
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: gce-pd-driver
          image: example.com/driver:1
          args: ["--endpoint=unix:/csi/csi.sock"]
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
        - name: taint-controller
          image: example.com/pause:1
      volumes:
        - {name: socket-dir, emptyDir: {}}
