# The change to the driver's Deployment. Delete the entry of any container that yours does not have.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ebs-csi-controller
  resourceVersion: null # `kubectl get` puts it in controller.yaml
spec:
  template:
    metadata:
      annotations:
        kubectl.kubernetes.io/default-container: csimux
        prometheus.io/scrape: "true"
        prometheus.io/port: "9811"
    spec:
      terminationGracePeriodSeconds: 60
      securityContext:
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: ebs-plugin
          # It exits at once on SIGTERM, so it is kept for as long as csimux may drain.
          lifecycle: {preStop: {sleep: {seconds: 55}}}
          # Ends a frozen driver, which proves that it has let go of its calls. It ignores SIGTERM.
          livenessProbe:
            httpGet: {path: /livez/replicas, port: 9811}
            initialDelaySeconds: 30
            timeoutSeconds: 1
            periodSeconds: 5
            failureThreshold: 3
            terminationGracePeriodSeconds: 1
          securityContext: {capabilities: {drop: [ALL]}}
        # A sidecar whose driver has been out for 30 s is restarted. It then waits for the driver
        # without its lease, so the other pod leads. The startup probe keeps that to one restart.
        - name: csi-provisioner
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csimux.sock}]
          startupProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 2, failureThreshold: 43200}
          livenessProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 5, failureThreshold: 6}
          securityContext: {capabilities: {drop: [ALL]}}
        - name: csi-attacher
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csimux.sock}]
          startupProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 2, failureThreshold: 43200}
          livenessProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 5, failureThreshold: 6}
          securityContext: {capabilities: {drop: [ALL]}}
        - name: csi-snapshotter
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csimux.sock}]
          startupProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 2, failureThreshold: 43200}
          livenessProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 5, failureThreshold: 6}
          securityContext: {capabilities: {drop: [ALL]}}
        - name: csi-resizer
          env: [{name: ADDRESS, value: /var/lib/csi/sockets/pluginproxy/csimux.sock}]
          startupProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 2, failureThreshold: 43200}
          livenessProbe: {httpGet: {path: /healthz, port: 9811}, periodSeconds: 5, failureThreshold: 6}
          securityContext: {capabilities: {drop: [ALL]}}
        - name: liveness-probe
          securityContext: {capabilities: {drop: [ALL]}}
        - name: csimux
          image: example.com/csimux
          env:
            # `csimux status` and the other commands read these too.
            - {name: CSIMUX_LISTEN, value: "unix:///csi/csimux.sock"}
            - {name: CSIMUX_HEALTH_LISTEN, value: ":9811"}
            # So that the other pod's csimux can ask whether this one has ended.
            - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
          args:
            - --backend=unix:///csi/csi.sock
            - --orchestrator=kubernetes # not auto, which would serve unshared if a role were missing
            - --ledger=csimux-ebs
            - --state-dir=/state # a volume, since it must outlast the container
            - --drain-timeout=55s # within the grace period
            - --max-buffered=32MiB
            - --max-calls=4096
            - --max-connections=512
          ports:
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
            - {name: socket-dir, mountPath: /csi}
            - {name: csimux-state, mountPath: /state}
            # Its own account, in place of the pod's.
            - {name: csimux-account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      volumes:
        - {name: csimux-state, emptyDir: {}}
        - name: csimux-account
          secret: {secretName: csimux-ebs-token, defaultMode: 0440}
