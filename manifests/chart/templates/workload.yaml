{{- $isDaemonSet := and (eq (.Values.kind | default "DaemonSet") "DaemonSet") (not (.Values.kubeconfigSecret).name) }}
{{- $secret := include "ccm.secret" . | fromJson }}
{{- /* Without an fsGroup, a Secret's files belong to root's group, which the controller is not in. */}}
{{- $fileMode := hasKey (include "ccm.podSecurityContext" . | fromJson) "fsGroup" | ternary "288 # 0440" "292 # 0444" }}
{{- $selector := include "ccm.labels" . | fromYaml }}
{{- range $key, $value := .Values.podLabels }}
{{- if and (hasKey $selector $key) (ne (toString $value) (get $selector $key)) }}
{{- fail (printf "podLabels cannot change the label %q, which the pods are selected by. Remove it, or set selectorLabels on a new release." $key) }}
{{- end }}
{{- end }}
{{- if eq (toString .Values.dnsPolicy) "None" }}
{{- fail "dnsPolicy: None needs a dnsConfig, which this chart does not set. Use Default, with hostAliases for names that the Node cannot resolve." }}
{{- end }}
apiVersion: apps/v1
kind: {{ $isDaemonSet | ternary "DaemonSet" "Deployment" }}
metadata:
  name: {{ include "ccm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "ccm.annotations" . }}
  labels:
    {{- include "ccm.labels" . | nindent 4 }}
spec:
  {{- if not $isDaemonSet }}
  replicas: {{ .Values.replicas }}
  {{- if not (.Values.kubeconfigSecret).name }}
  # A second pod cannot share a Node's port.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  {{- end }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "ccm.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "ccm.overlay" (list .Values.podLabels $selector) | fromJson | toYaml | nindent 8 }}
      {{- with include "ccm.overlay" (list .Values.commonAnnotations .Values.podAnnotations) | fromJson }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if (.Values.kubeconfigSecret).name }}
      automountServiceAccountToken: false
      {{- with .Values.dnsPolicy }}
      dnsPolicy: {{ . }}
      {{- end }}
      {{- /* The defaults of these two are for the cluster that is served, and would be out of place in the one that hosts it. */}}
      {{- if and .Values.priorityClassName (ne .Values.priorityClassName "system-node-critical") }}
      priorityClassName: {{ quote .Values.priorityClassName }}
      {{- end }}
      {{- if include "ccm.hasOwnTolerations" . }}
      tolerations:
        {{- toYaml .Values.tolerations | nindent 8 }}
      {{- end }}
      {{- else }}
      serviceAccountName: {{ include "ccm.accountName" . }}
      priorityClassName: {{ .Values.priorityClassName | default "" | quote }}
      # The pod network and the cluster's DNS both wait for this controller.
      hostNetwork: true
      dnsPolicy: {{ .Values.dnsPolicy | default "Default" }}
      tolerations:
        {{- range .Values.tolerations }}
        - {{ toYaml . | nindent 10 | trim }}
        {{- end }}
        {{- if $isDaemonSet }}
        # And any that an installer adds, which would hang a new cluster.
        - operator: Exists
        {{- end }}
      {{- end }}
      {{- if .Values.affinity }}
      affinity:
        {{- toYaml .Values.affinity | nindent 8 }}
      {{- else if not (or (.Values.kubeconfigSecret).name .Values.nodeSelector) }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      {{- end }}
      {{- with include "ccm.overlay" (list .Values.nodeSelector) | fromJson }}
      nodeSelector:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key := list "hostAliases" "imagePullSecrets" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      securityContext:
        {{- include "ccm.podSecurityContext" . | fromJson | toYaml | nindent 8 }}
      {{- if .Values.extraInitContainers }}
      initContainers:
        {{- include "ccm.initContainers" . | nindent 8 }}
      {{- end }}
      containers:
        - {{ include "ccm.container" . | nindent 10 | trim }}
      volumes:
        {{- if $secret.enabled }}
        - name: cloud-config-volume
          secret:
            secretName: {{ $secret.name | quote }}
            defaultMode: {{ $fileMode }}
        {{- end }}
        {{- with (.Values.kubeconfigSecret).name }}
        - name: kubeconfig
          secret:
            secretName: {{ . | quote }}
            defaultMode: {{ $fileMode }}
            items: [{key: {{ $.Values.kubeconfigSecret.key | default "value" | quote }}, path: kubeconfig}]
        {{- end }}
        {{- if include "ccm.needsHostPKI" . }}
        - name: host-pki
          hostPath: {path: /etc/kubernetes/pki, type: Directory}
        {{- end }}
        {{- with include "ccm.extraVolumes" . | fromJsonArray }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
