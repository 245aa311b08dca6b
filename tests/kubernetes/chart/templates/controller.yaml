# Like many charts, it leaves the namespace to Helm, except where it binds its account.
apiVersion: v1
kind: ServiceAccount
metadata: {name: controller}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driver-attacher}
subjects:
  - {kind: ServiceAccount, name: controller, namespace: "{{ .Release.Namespace }}"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: controller}
spec:
  replicas: 2
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      serviceAccountName: controller
      securityContext: {runAsUser: 1000}
      containers:
        - name: driver
          image: "example.com/driver:{{ .Values.version }}"
          args: ["--endpoint=unix://{{ .Values.socket }}/csi.sock"]
          livenessProbe: {httpGet: {path: /healthz, port: 9808}, timeoutSeconds: 3, failureThreshold: 5}
          volumeMounts: [{name: socket, mountPath: "{{ .Values.socket }}"}]
        - name: liveness-probe
          image: example.com/livenessprobe:1
          args: [--csi-address=/csi/csi.sock]
          volumeMounts: [{name: socket, mountPath: /csi}]
        - name: csi-attacher
          image: example.com/csi-attacher:1
          args: ["--csi-address={{ .Values.socket }}/csi.sock", --leader-election, --timeout=2m]
          volumeMounts: [{name: socket, mountPath: "{{ .Values.socket }}"}]
        {{- if .Values.resizer }}
        - name: csi-resizer
          image: example.com/csi-resizer:1
          args: ["--csi-address={{ .Values.socket }}/csi.sock"]
          volumeMounts: [{name: socket, mountPath: "{{ .Values.socket }}"}]
        {{- end }}
      volumes:
        - {name: socket, emptyDir: {}}
