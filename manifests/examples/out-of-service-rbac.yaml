# For [Nodes] out-of-service, beside the flat manifest. It lets the controller see that a
# Node is rid of its old pods and volumes before it lifts the taint. It needs no restart.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: system:cloud-controller-manager:out-of-service
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: system:cloud-controller-manager:out-of-service
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: system:cloud-controller-manager:out-of-service
subjects:
  - kind: ServiceAccount
    name: cloud-controller-manager
    namespace: kube-system
