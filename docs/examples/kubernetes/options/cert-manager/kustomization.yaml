# Has cert-manager issue and renew the full layout's certificates, from a CA of their own.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - certificates.yaml
patches:
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: csi-front, namespace: kube-system}
      spec:
        template:
          spec:
            volumes:
              - name: tls
                secret:
                  secretName: csimux-front-issued
                  items: [{key: tls.crt, path: cert.pem}, {key: tls.key, path: key.pem}, {key: ca.crt, path: ca.pem}]
  - patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: csi-replicas, namespace: kube-system}
      spec:
        template:
          spec:
            volumes:
              - name: tls
                secret:
                  secretName: csimux-exporter-issued
                  items: [{key: tls.crt, path: cert.pem}, {key: tls.key, path: key.pem}, {key: ca.crt, path: ca.pem}]
