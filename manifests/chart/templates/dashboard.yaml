{{- if (.Values.grafanaDashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "ccm.name" . }}-dashboard
  namespace: {{ .Values.grafanaDashboard.namespace | default .Release.Namespace | quote }}
  labels: {{ include "ccm.overlay" (list (.Values.grafanaDashboard.labels | default (dict "grafana_dashboard" "1"))) }}
  annotations: {{ include "ccm.overlay" (list .Values.commonAnnotations .Values.grafanaDashboard.annotations) }}
data:
  openstack-ccm.json: |
    {{- .Files.Get "dashboards/openstack-ccm.json" | trim | nindent 4 }}
{{- end }}
