# The CSI sidecars, dialling csimux where they would dial the driver. See docs/kubernetes.md.
# NOT RUN on Kubernetes: the tests parse this file, have csimux accept its flags, and try its roles.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: csi-front
  namespace: kube-system
spec:
  replicas: 2
  selector:
    matchLabels: {app: csi-front}
  template:
    metadata:
      labels: {app: csi-front}
    spec:
      serviceAccountName: csi-controller # your driver's, with the sidecars' RBAC rules
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 60
      # One user for all, because only the socket's owner and group can open it.
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      initContainers:
        - name: csimux
          image: example.com/csimux
          restartPolicy: Always # starts before the sidecars and stops after them
          args:
            - --listen=unix:///csi/csi.sock
            - --backend=tls://csi-replicas.kube-system.svc.cluster.local:9810
            - --health-listen=0.0.0.0:9811
            - --orchestrator=kubernetes
            - --ledger=kube-system/csimux
            - --state-dir=/state
            - --tls-cert=/tls/cert.pem
            - --tls-key=/tls/key.pem
            - --tls-ca=/tls/ca.pem
            - --tls-server-name=exporter
          ports:
            - {name: health, containerPort: 9811}
          # Not /healthz: restarting csimux mends no replica, and the sidecars exit with it.
          livenessProbe:
            httpGet: {path: /livez, port: health}
          readinessProbe:
            httpGet: {path: /healthz, port: health}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi} # above --max-buffered
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: state, mountPath: /state}
            - {name: tls, mountPath: /tls, readOnly: true}
      containers:
        - name: csi-attacher
          image: example.com/csi-attacher
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=60s]
          volumeMounts:
            - {name: socket, mountPath: /csi}
        - name: csi-provisioner
          image: example.com/csi-provisioner
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=60s]
          volumeMounts:
            - {name: socket, mountPath: /csi}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - name: tls
          secret: {secretName: csimux-front, defaultMode: 0440}
---
# For the ledger that the fronts share, and to learn that a replica's pod has ended.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: csimux, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [csimux], verbs: [get, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: csimux, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: csimux}
subjects:
  - {kind: ServiceAccount, name: csi-controller, namespace: kube-system}
---
# For the audit and repair, which compare the driver's attachments with the cluster's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csimux}
rules:
  - {apiGroups: [""], resources: [persistentvolumes, nodes], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes, volumeattachments], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csimux}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csimux}
subjects:
  - {kind: ServiceAccount, name: csi-controller, namespace: kube-system}
