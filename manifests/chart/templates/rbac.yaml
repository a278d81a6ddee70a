{{- if not (.Values.kubeconfigSecret).name }}
{{- $flags := include "ccm.flags" . | fromJson }}
{{- $usesAccounts := $flags.usesAccounts }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "ccm.accountName" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "ccm.annotations" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "ccm.roleName" . }}
  {{- include "ccm.annotations" . }}
rules:
  {{- if $usesAccounts }}
  - apiGroups: [""]
    resources: [nodes, services]
    verbs: [list, watch]
  {{- else }}
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/status, services/status]
    verbs: [patch]
  {{- end }}
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
  {{- if include "ccm.checksLeftovers" . }}
  # To see that a Node is rid of its old pods and volumes, before its out-of-service taint is lifted.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  {{- end }}
  {{- if include "ccm.servesMetrics" . }}
  # To check who asks for /metrics.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "ccm.roleName" . }}
  {{- include "ccm.annotations" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "ccm.roleName" . }}
{{ include "ccm.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "ccm.roleName" . }}
  namespace: kube-system
  {{- include "ccm.annotations" . }}
rules:
  {{- if eq $flags.leaseNamespace "kube-system" }}
  {{- include "ccm.leaseRules" $flags }}
  {{- end }}
  # The CAs that callers of port 10258 are checked against.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
  {{- if $usesAccounts }}
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, create]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [node-controller, service-controller, route-controller]
    verbs: [create]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "ccm.roleName" . }}
  namespace: kube-system
  {{- include "ccm.annotations" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "ccm.roleName" . }}
{{ include "ccm.subjects" . }}
{{- if ne $flags.leaseNamespace "kube-system" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ include "ccm.roleName" . }}
  namespace: {{ $flags.leaseNamespace | quote }}
  {{- include "ccm.annotations" . }}
rules:
  {{- include "ccm.leaseRules" $flags }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ include "ccm.roleName" . }}
  namespace: {{ $flags.leaseNamespace | quote }}
  {{- include "ccm.annotations" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: {{ include "ccm.roleName" . }}
{{ include "ccm.subjects" . }}
{{- end }}
{{- end }}

{{- define "ccm.leaseRules" }}
  # RBAC cannot limit "create" by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ quote .leaseName }}{{ if .migratesLeader }}, cloud-provider-extraction-migration{{ end }}]
    verbs: [get, update]
{{- end }}
