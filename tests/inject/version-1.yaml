apiVersion: apps/v1
kind: Deployment
metadata:
  name: old
  namespace: disks
spec:
  template:
    metadata:
      labels:
        app: old
        csimux/for: csimux-old
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9811"
        csimux/undo: "{\"version\":1,\"undo\":{\"metadata\":{\"labels\":{\"csimux/for\":{\"$patch\":\"delete\"}},\"annotations\":{\"$in\":{\"prometheus.io/scrape\":{\"$patch\":\"delete\"},\"prometheus.io/port\":{\"$patch\":\"delete\"},\"csimux/undo\":{\"$patch\":\"delete\"}},\"$else\":null}},\"spec\":{\"initContainers\":{\"$in\":[{\"name\":\"csimux-hook\",\"$patch\":\"delete\"}]},\"containers\":[{\"name\":\"driver\",\"$patch\":\"merge\",\"volumeMounts\":[{\"mountPath\":\"/run/csi\",\"$patch\":\"merge\",\"name\":\"socket\"},{\"mountPath\":\"/csimux-hook\",\"$patch\":\"delete\"}],\"livenessProbe\":{\"httpGet\":{\"port\":9808},\"$patch\":\"replace\"},\"startupProbe\":{\"$patch\":\"delete\"},\"lifecycle\":{\"$in\":{\"preStop\":{\"$patch\":\"delete\"}}}},{\"name\":\"csimux\",\"$patch\":\"delete\"}],\"volumes\":[{\"name\":\"csimux-state\",\"$patch\":\"delete\"},{\"name\":\"csimux-account\",\"$patch\":\"delete\"},{\"name\":\"csimux-driver\",\"$patch\":\"delete\"},{\"name\":\"csimux-hook\",\"$patch\":\"delete\"}]}}}"
    spec:
      containers:
      - name: driver
        image: driver
        volumeMounts:
        - name: csimux-driver
          mountPath: /run/csi
        - mountPath: /csimux-hook
          name: csimux-hook
          readOnly: true
        livenessProbe:
          exec:
            command:
            - /csimux-hook/csimux
            - hook
            - alive
            - /run/csi/socket
            - "127.0.0.1:9808"
            - /
            - "10s"
            - "1s"
            - "3"
          periodSeconds: 5
          timeoutSeconds: 60
          failureThreshold: 1
          terminationGracePeriodSeconds: 1
        startupProbe:
          exec:
            command:
            - /csimux-hook/csimux
            - hook
            - started
            - /run/csi/socket
          periodSeconds: 2
          timeoutSeconds: 30
          failureThreshold: 301
          terminationGracePeriodSeconds: 1
        lifecycle:
          preStop:
            exec:
              command:
              - /csimux-hook/csimux
              - hook
              - wait
              - "127.0.0.1:9811"
      - name: csi-attacher
        image: attacher
        volumeMounts:
        - name: socket
          mountPath: /run/csi
      - name: csimux
        image: csimux
        args:
        - --backend=unix:///sockets/driver/socket
        - --ledger=csimux-old
        - --orchestrator=kubernetes
        - --socket-mode=0666
        - --hang-up-after=20s
        - --state-dir=/state
        - --status-from=loopback
        - --max-buffered=32MiB
        - --max-calls=4096
        - --max-connections=512
        securityContext:
          runAsUser: 0
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
            add:
            - DAC_OVERRIDE
          seccompProfile:
            type: RuntimeDefault
        resources:
          requests:
            cpu: "10m"
            memory: "32Mi"
          limits:
            memory: "256Mi"
        volumeMounts:
        - mountPath: /sockets/front
          name: socket
        - mountPath: /sockets/driver
          name: csimux-driver
        - mountPath: /state
          name: csimux-state
        - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          name: csimux-account
        env:
        - name: CSIMUX_LISTEN
          value: unix:///sockets/front/socket
        - name: CSIMUX_HEALTH_LISTEN
          value: ":9811"
        - name: POD_NAMESPACE
          valueFrom:
            fieldRef:
              fieldPath: metadata.namespace
        - name: POD_NAME
          valueFrom:
            fieldRef:
              fieldPath: metadata.name
        - name: POD_UID
          valueFrom:
            fieldRef:
              fieldPath: metadata.uid
        ports:
        - name: csimux
          containerPort: 9811
        livenessProbe:
          httpGet:
            path: /livez
            port: 9811
          periodSeconds: 2
          timeoutSeconds: 2
          failureThreshold: 4
          terminationGracePeriodSeconds: 1
        readinessProbe:
          httpGet:
            path: /healthz
            port: 9811
          periodSeconds: 2
          timeoutSeconds: 2
      volumes:
      - name: socket
        emptyDir: {}
      - name: csimux-state
        emptyDir: {}
      - name: csimux-account
        secret:
          secretName: csimux-old
      - name: csimux-driver
        emptyDir: {}
      - name: csimux-hook
        emptyDir: {}
      initContainers:
      - name: csimux-hook
        image: csimux
        args:
        - hook
        - copy
        - /csimux-hook
        securityContext:
          runAsUser: 0
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop:
            - ALL
            add:
            - DAC_OVERRIDE
          seccompProfile:
            type: RuntimeDefault
        resources:
          requests:
            cpu: "10m"
            memory: "32Mi"
          limits:
            memory: "256Mi"
        volumeMounts:
        - mountPath: /csimux-hook
          name: csimux-hook
