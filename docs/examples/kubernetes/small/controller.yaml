# OVERWRITE THIS FILE with your own Deployment: see docs/kubernetes.md. It is an outline of the AWS
# EBS controller, with the names that add-csimux.yaml relies on, and the tests' "driver alone".
# Its selector is not the real one's, so the API server refuses to apply it over that.
apiVersion: apps/v1
kind: Deployment
metadata: {name: ebs-csi-controller, namespace: kube-system}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  selector:
    matchLabels: {app: ebs-csi-controller}
  template:
    metadata:
      labels: {app: ebs-csi-controller}
    spec:
      serviceAccountName: ebs-csi-controller-sa
      securityContext: {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app: ebs-csi-controller}}
      containers:
        - name: ebs-plugin
          image: example.com/your-csi-driver
          env: [{name: CSI_ENDPOINT, value: "unix:///var/lib/csi/sockets/pluginproxy/csi.sock"}]
          ports: [{name: healthz, containerPort: 9808}]
          # Quicker than the real one, which gives a frozen driver ten minutes.
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
            initialDelaySeconds: 10
            timeoutSeconds: 3
            failureThreshold: 5
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}]
        - name: csi-provisioner
          image: example.com/csi-provisioner
          args: [--csi-address=$(ADDRESS), --leader-election=true]
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csi.sock}]
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}]
        - name: csi-attacher
          image: example.com/csi-attacher
          args: [--csi-address=$(ADDRESS), --leader-election=true, --timeout=6m]
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csi.sock}]
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}]
        - name: csi-snapshotter
          image: example.com/csi-snapshotter
          args: [--csi-address=$(ADDRESS), --leader-election=true]
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csi.sock}]
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}]
        - name: csi-resizer
          image: example.com/csi-resizer
          args: [--csi-address=$(ADDRESS), --leader-election=true]
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csi.sock}]
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy}]
        - name: liveness-probe
          image: example.com/livenessprobe
          args: [--csi-address=/csi/csi.sock]
          securityContext: {allowPrivilegeEscalation: false}
          volumeMounts: [{name: socket-dir, mountPath: /csi}]
      volumes:
        - {name: socket-dir, emptyDir: {}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: ebs-csi-controller, namespace: kube-system}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: ebs-csi-controller}
