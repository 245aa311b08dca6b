# Three replicas of the driver's controller, each with an exporter. See docs/kubernetes.md.
# NOT RUN on Kubernetes: the tests only parse this file and have csimux accept its flags.
apiVersion: v1
kind: Service
metadata:
  name: csi-replicas
  namespace: kube-system
spec:
  clusterIP: None # one DNS address for each pod, so that the front sees each replica
  publishNotReadyAddresses: true # the front's own heartbeat decides
  selector: {app: csi-replica}
  ports:
    - {name: csi, port: 9810}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: csi-replicas
  namespace: kube-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: csi-replica}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: csi-replicas
  namespace: kube-system
spec:
  replicas: 3
  selector:
    matchLabels: {app: csi-replica}
  template:
    metadata:
      labels: {app: csi-replica}
    spec:
      serviceAccountName: csi-controller # your driver's, with its cloud credentials
      priorityClassName: system-cluster-critical
      terminationGracePeriodSeconds: 60
      securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: csi-replica}
      initContainers:
        - name: driver
          image: example.com/your-csi-driver
          restartPolicy: Always # stops after the exporter has finished its calls
          env:
            - {name: CSI_ENDPOINT, value: "unix:///csi/csi.sock"}
          volumeMounts:
            - {name: socket, mountPath: /csi}
      containers:
        - name: exporter
          image: example.com/csimux
          env: # so that its fronts can ask whether this pod has ended
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          args:
            - --listen=tls://0.0.0.0:9810
            - --backend=unix:///csi/csi.sock
            - --health-listen=0.0.0.0:9811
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
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 256Mi} # above --max-buffered
          volumeMounts:
            - {name: socket, mountPath: /csi}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - {name: socket, emptyDir: {}}
        - name: tls
          secret: {secretName: csimux-exporter, defaultMode: 0440}
