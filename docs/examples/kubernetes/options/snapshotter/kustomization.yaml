# Adds the snapshotter to the full layout's fronts.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment, name: csi-front}
    patch: |
      - op: add
        path: /spec/template/spec/containers/-
        value:
          name: csi-snapshotter
          image: example.com/csi-snapshotter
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
  - target: {kind: ClusterRole, name: csi-front-sidecars}
    patch: |
      - op: add
        path: /rules/-
        value: {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotclasses], verbs: [get, list, watch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshots], verbs: [get, list, watch, update]}
      - op: add
        path: /rules/-
        value: {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents], verbs: [get, list, watch, update, patch]}
      - op: add
        path: /rules/-
        value: {apiGroups: [snapshot.storage.k8s.io], resources: [volumesnapshotcontents/status], verbs: [update, patch]}
