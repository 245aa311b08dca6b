# Has cert-manager issue and renew the certificates of `csimux inject --full`, from a CA of their own.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: csimux-self-signed, namespace: kube-system}
spec: {selfSigned: {}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: csimux-ca, namespace: kube-system}
spec:
  isCA: true
  commonName: csimux CA
  secretName: csimux-ca
  duration: 87600h
  # With the same key, what the old CA signed stays good after its renewal.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: csimux-self-signed}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: csimux, namespace: kube-system}
spec: {ca: {secretName: csimux-ca}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: csimux-front, namespace: kube-system}
spec:
  commonName: front
  dnsNames: [front]
  usages: [digital signature, client auth]
  secretName: csimux-front
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {name: csimux}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: csimux-exporter, namespace: kube-system}
spec:
  commonName: exporter
  dnsNames: [exporter]
  usages: [digital signature, server auth]
  secretName: csimux-exporter
  privateKey: {algorithm: ECDSA, rotationPolicy: Always}
  issuerRef: {name: csimux}
