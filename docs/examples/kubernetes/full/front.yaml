# The CSI sidecars, dialling csimux where they would dial the driver. See docs/kubernetes.md.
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
      annotations:
        kubectl.kubernetes.io/default-container: csimux
        prometheus.io/scrape: "true"
        prometheus.io/port: "9811"
    spec:
      serviceAccountName: csi-front
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 60
      # One user for all, because only the socket's owner and group can open it.
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash] # so that a rollout's old pods do not count
          labelSelector:
            matchLabels: {app: csi-front}
      initContainers:
        - name: csimux
          image: example.com/csimux
          restartPolicy: Always # starts before the sidecars and stops after them
          env: # `csimux status` and the other commands read these too
            - {name: CSIMUX_LISTEN, value: "unix:///csi/csi.sock"}
            - {name: CSIMUX_HEALTH_LISTEN, value: ":9811"}
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
          args:
            - --backend=tls://csi-replicas.$(POD_NAMESPACE).svc.cluster.local:9810
            - --orchestrator=kubernetes # not auto, which would serve unshared if a role were missing
            - --ledger=csimux
            - --state-dir=/state # a volume, since it must outlast the container
            - --drain-timeout=55s # within the grace period
            - --max-buffered=32MiB
            - --max-calls=4096
            - --max-connections=512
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
            periodSeconds: 2
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi} # the three --max flags allow 208 MiB: see docs/reference.md
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: state, mountPath: /state}
            - {name: tls, mountPath: /tls, readOnly: true}
      # A sidecar whose front has reached no replica for 30 s is restarted. It then waits for the
      # driver without its lease, so the other front leads. The startup probe keeps that to one restart.
      containers:
        - name: csi-attacher
          image: example.com/csi-attacher
          args:
            - --csi-address=/csi/csi.sock
            - --leader-election
            - --leader-election-retry-period=2s
            - --timeout=60s
            - --retry-interval-max=10s # or a volume can wait 5 minutes after its fence has lifted
          startupProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 2, failureThreshold: 43200}
          livenessProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 5, failureThreshold: 6}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          volumeMounts:
            - {name: socket, mountPath: /csi}
        - name: csi-provisioner
          image: example.com/csi-provisioner
          args: [--csi-address=/csi/csi.sock, --leader-election, --timeout=60s]
          startupProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 2, failureThreshold: 43200}
          livenessProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 5, failureThreshold: 6}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          volumeMounts:
            - {name: socket, mountPath: /csi}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - name: tls
          secret: {secretName: csimux-front, defaultMode: 0440}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: csi-front, namespace: kube-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # an outage of the driver must not block a node's drain
  selector:
    matchLabels: {app: csi-front}
---
# The health port shows volume and node ids to whoever reaches it. The kubelet always can.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: csi-front, namespace: kube-system}
spec:
  podSelector:
    matchLabels: {app: csi-front}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: 9811}]
---
# The ledger. Made here, so that the fronts need no right to create ConfigMaps.
apiVersion: v1
kind: ConfigMap
metadata: {name: csimux, namespace: kube-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csi-front, namespace: kube-system}
---
# For the ledger, and to learn that a replica's pod has ended.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: csimux, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [csimux], verbs: [get, update]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: csimux, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: csimux}
subjects:
  - {kind: ServiceAccount, name: csi-front, namespace: kube-system}
---
# For the audit and repair, which compare the driver's attachments with the cluster's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csimux}
rules:
  - {apiGroups: [""], resources: [persistentvolumes, nodes], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csidrivers, csinodes, volumeattachments], verbs: [list]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csimux}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csimux}
subjects:
  - {kind: ServiceAccount, name: csi-front, namespace: kube-system}
---
# For the sidecars' leader election.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: csi-front-sidecars, namespace: kube-system}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: csi-front-sidecars, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: csi-front-sidecars}
subjects:
  - {kind: ServiceAccount, name: csi-front, namespace: kube-system}
---
# For the attacher and the provisioner. If a StorageClass names Secrets, add `get` on those.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csi-front-sidecars}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get, list, watch, update]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create, update, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattributesclasses], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csi-front-sidecars}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csi-front-sidecars}
subjects:
  - {kind: ServiceAccount, name: csi-front, namespace: kube-system}
