# What a driver's own manifests grant its attacher.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: driver-attacher}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [csinodes], verbs: [get, list, watch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [get, list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments/status], verbs: [patch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: driver-attacher}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: driver-attacher}
subjects:
  - {kind: ServiceAccount, name: ACCOUNT, namespace: kube-system}
