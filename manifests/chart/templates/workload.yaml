{{- $isDaemonSet := and (eq .Values.kind "DaemonSet") (not .Values.kubeconfigSecret.name) }}
apiVersion: apps/v1
kind: {{ $isDaemonSet | ternary "DaemonSet" "Deployment" }}
metadata:
  name: {{ include "ccm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "ccm.labels" . | nindent 4 }}
spec:
  {{- if not $isDaemonSet }}
  replicas: {{ .Values.replicas }}
  {{- if not .Values.kubeconfigSecret.name }}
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
        {{- include "ccm.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- if .Values.kubeconfigSecret.name }}
      automountServiceAccountToken: false
      {{- else }}
      serviceAccountName: {{ .Values.serviceAccountName | quote }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      # The pod network and the cluster's DNS both wait for this controller.
      hostNetwork: true
      dnsPolicy: Default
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
      {{- else if not (or .Values.kubeconfigSecret.name .Values.nodeSelector) }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      {{- end }}
      {{- range $key := list "nodeSelector" "hostAliases" "imagePullSecrets" }}
      {{- with get $.Values $key }}
      {{ $key }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1001
        runAsGroup: 1001
        fsGroup: 1001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - {{ include "ccm.container" . | nindent 10 | trim }}
      volumes:
        {{- if .Values.secret.enabled }}
        - name: cloud-config-volume
          secret:
            secretName: {{ .Values.secret.name | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.kubeconfigSecret.name }}
        - name: kubeconfig
          secret:
            secretName: {{ . | quote }}
            defaultMode: 288 # 0440
            items: [{key: {{ $.Values.kubeconfigSecret.key | quote }}, path: kubeconfig}]
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
