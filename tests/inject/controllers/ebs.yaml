# Like AWS EBS's: user 1000, a volumemodifier, no snapshotter, one volume at two paths, a patient probe.
apiVersion: v1
kind: ServiceAccount
metadata: {name: ebs-csi-controller-sa, namespace: kube-system}
---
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
      securityContext:
        {runAsNonRoot: true, runAsUser: 1000, runAsGroup: 1000, fsGroup: 1000, seccompProfile: {type: RuntimeDefault}}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector: {matchLabels: {app: ebs-csi-controller}}
      containers:
        - name: ebs-plugin
          image: example.com/driver:1
          args: [--endpoint=$(CSI_ENDPOINT)]
          env: [{name: CSI_ENDPOINT, value: "unix:///var/lib/csi/sockets/pluginproxy/csi.sock"}]
          ports: [{name: healthz, containerPort: 9808}]
          livenessProbe:
            httpGet: {path: /healthz, port: healthz}
            initialDelaySeconds: 10
            timeoutSeconds: 60
            periodSeconds: 10
            failureThreshold: 10
          readinessProbe:
            httpGet: {path: /healthz, port: healthz}
            timeoutSeconds: 60
            periodSeconds: 10
            failureThreshold: 5
          securityContext: &confined {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-provisioner
          image: example.com/csi-provisioner:1
          args: [--csi-address=$(ADDRESS), --leader-election=true]
          env: &address [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csi.sock}]
          securityContext: *confined
          volumeMounts: &socket [{name: socket-dir, mountPath: /var/lib/csi/sockets/pluginproxy/}]
        - name: csi-attacher
          image: example.com/csi-attacher:1
          args: [--csi-address=$(ADDRESS), --leader-election=true, --timeout=6m]
          env: *address
          securityContext: *confined
          volumeMounts: *socket
        - name: volumemodifier
          image: example.com/volume-modifier:1
          args: [--csi-address=$(ADDRESS), --leader-election=true]
          env: *address
          securityContext: *confined
          volumeMounts: *socket
        - name: liveness-probe
          image: example.com/livenessprobe:1
          args: [--csi-address=/csi/csi.sock, --probe-timeout=60s]
          securityContext: *confined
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
