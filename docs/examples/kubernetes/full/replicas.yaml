# Three replicas of the driver's controller, each with an exporter. See docs/kubernetes.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: csi-replicas
  namespace: kube-system
spec:
  replicas: 3
  minReadySeconds: 15 # so that the fronts find a new pod, through a DNS cache, before the last old one goes
  selector:
    matchLabels: {app: csi-replica}
  template:
    metadata:
      labels: {app: csi-replica}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9811"
    spec:
      serviceAccountName: csi-controller # your driver's, with its cloud credentials; it needs no role
      automountServiceAccountToken: false # unless the driver itself asks the API server
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 60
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
            matchLabels: {app: csi-replica}
      initContainers:
        - name: driver
          image: example.com/your-csi-driver
          restartPolicy: Always # stops after the exporter has finished its calls
          env:
            - {name: CSI_ENDPOINT, value: "unix:///csi/csi.sock"}
          # Ends a frozen driver, which proves that it has let go of its calls. It ignores SIGTERM.
          # A startup probe would keep the exporter from starting, hence the delay.
          livenessProbe:
            httpGet: {path: /livez/replicas, port: 9811}
            initialDelaySeconds: 30
            periodSeconds: 5
            failureThreshold: 3
            terminationGracePeriodSeconds: 1
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 40Mi}
          volumeMounts:
            - {name: socket, mountPath: /csi}
      containers:
        - name: exporter
          image: example.com/csimux
          env:
            - {name: CSIMUX_HEALTH_LISTEN, value: ":9811"} # `csimux status` reads it too
            # So that its fronts can ask whether this pod has ended.
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          args:
            - --listen=tls://:9810
            - --backend=unix:///csi/csi.sock
            - --state-dir=/state # a volume, since it must outlast the container
            - --drain-timeout=55s # within the grace period
            - --max-buffered=32MiB
            - --max-calls=4096
            - --max-connections=512
            - --tls-cert=/tls/cert.pem
            - --tls-key=/tls/key.pem
            - --tls-ca=/tls/ca.pem
            - --tls-allow=front
          ports:
            - {name: csi, containerPort: 9810}
            - {name: health, containerPort: 9811}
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
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: state, emptyDir: {}}
        - name: tls
          secret: {secretName: csimux-exporter, defaultMode: 0440}
---
apiVersion: v1
kind: Service
metadata: {name: csi-replicas, namespace: kube-system}
spec:
  clusterIP: None # one DNS address for each pod, so that the front sees each replica
  ipFamilyPolicy: SingleStack # the cluster's first family; with both, each replica would count twice
  publishNotReadyAddresses: true # the front's own heartbeat decides
  selector: {app: csi-replica}
  ports:
    - {name: csi, port: 9810}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: csi-replicas, namespace: kube-system}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow # an outage of the driver must not block a node's drain
  selector:
    matchLabels: {app: csi-replica}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: csi-replicas, namespace: kube-system}
spec:
  podSelector:
    matchLabels: {app: csi-replica}
  policyTypes: [Ingress]
  ingress:
    - from: [{podSelector: {matchLabels: {app: csi-front}}}]
      ports: [{port: 9810}]
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
      ports: [{port: 9811}]
