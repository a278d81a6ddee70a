{{- if include "ccm.servesMetrics" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ include "ccm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "ccm.annotations" . }}
  labels:
    {{- include "ccm.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "ccm.labels" . | nindent 4 }}
  ports:
    # It is HTTPS. The name is the one that OCCM's dashboards know.
    - {name: http, port: 10258, targetPort: {{ (include "ccm.flags" . | fromJson).port }}}
{{- end }}
{{- if (.Values.serviceMonitor).enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "ccm.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "ccm.annotations" . }}
  labels: {{ include "ccm.overlay" (list .Values.serviceMonitor.additionalLabels .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "ccm.labels" . | nindent 6 }}
  endpoints:
    - port: http
      scheme: https
      interval: {{ .Values.serviceMonitor.interval | default "30s" | quote }}
      {{- if .Values.serviceMonitor.tokenSecret }}
      authorization:
        credentials: {name: {{ .Values.serviceMonitor.tokenSecret | quote }}, key: token}
      {{- else if (.Values.kubeconfigSecret).name }}
      {{- fail "With kubeconfigSecret, Prometheus's own token is from the wrong cluster: set serviceMonitor.tokenSecret." }}
      {{- else }}
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      {{- end }}
      # The certificate is self-signed, and new at each start.
      tlsConfig: {insecureSkipVerify: true}
{{- end }}
