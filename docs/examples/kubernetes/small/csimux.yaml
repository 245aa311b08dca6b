# What csimux needs beside the driver's Deployment. The driver's own disruption budget stays: a
# second one for the same pods would stop every eviction.
#
# The ledger. Made here, so that csimux needs no right to create ConfigMaps.
apiVersion: v1
kind: ConfigMap
metadata: {name: csimux-ebs, namespace: kube-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: csimux-ebs, namespace: kube-system}
---
# A pod has one account, so a second can only come as a Secret. This token does not expire.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: csimux-ebs-token
  namespace: kube-system
  annotations: {kubernetes.io/service-account.name: csimux-ebs}
---
# For the ledger, and to learn that another of the driver's pods has ended.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: csimux-ebs, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [csimux-ebs], verbs: [get, update]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: csimux-ebs, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: csimux-ebs}
subjects:
  - {kind: ServiceAccount, name: csimux-ebs, namespace: kube-system}
---
# For the audit and repair, which compare the driver's attachments with the cluster's.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: csimux-ebs}
rules:
  - {apiGroups: [""], resources: [persistentvolumes, nodes], verbs: [list]}
  - {apiGroups: [storage.k8s.io], resources: [csidrivers, csinodes, volumeattachments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: csimux-ebs}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: csimux-ebs}
subjects:
  - {kind: ServiceAccount, name: csimux-ebs, namespace: kube-system}
---
# A repair, or a fence in the way, leaves an Event on the PersistentVolume. Those are kept in `default`.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: csimux-ebs, namespace: default}
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: csimux-ebs, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: csimux-ebs}
subjects:
  - {kind: ServiceAccount, name: csimux-ebs, namespace: kube-system}
---
# The health port shows volume and node ids to whoever reaches it. The kubelet always can. No port
# is named, so that the driver's and the sidecars' own metrics can still be scraped.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: csimux-ebs, namespace: kube-system}
spec:
  podSelector:
    matchLabels: {app: ebs-csi-controller}
  policyTypes: [Ingress]
  ingress:
    - from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
