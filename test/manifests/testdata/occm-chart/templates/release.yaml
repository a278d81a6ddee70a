{{- $name := .Values.nameOverride | default .Chart.Name }}
{{- $selector := dict "app" $name "component" "controllermanager" "release" .Release.Name }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Values.serviceAccountName }}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ quote .Values.clusterRoleName }}}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ quote .Values.clusterRoleName }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote .Values.clusterRoleName }}}
subjects: [{kind: ServiceAccount, name: {{ .Values.serviceAccountName }}, namespace: {{ .Release.Namespace }}}]
{{- if .Values.secret.create }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ .Values.secret.name }}}
stringData: {cloud.conf: "[Global]\n"}
{{- end }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: {{ $name }}}
spec:
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ toJson $selector }}
    spec:
      serviceAccountName: {{ .Values.serviceAccountName }}
      hostNetwork: true
      dnsPolicy: {{ .Values.dnsPolicy }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      securityContext: {{ toJson .Values.podSecurityContext }}
      containers:
        - name: openstack-cloud-controller-manager
          image: {{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          args: [/bin/openstack-cloud-controller-manager, "--cloud-config=$(CLOUD_CONFIG)", "--cluster-name=$(CLUSTER_NAME)"]
          env: {{ concat (list (dict "name" "CLOUD_CONFIG" "value" "/etc/config/cloud.conf") (dict "name" "CLUSTER_NAME" "value" .Values.cluster.name)) .Values.extraEnv | toJson }}
          volumeMounts: {{ prepend .Values.extraVolumeMounts (dict "name" "cloud-config-volume" "mountPath" "/etc/config" "readOnly" true) | toJson }}
      volumes: {{ prepend .Values.extraVolumes (dict "name" "cloud-config-volume" "secret" (dict "secretName" .Values.secret.name)) | toJson }}
