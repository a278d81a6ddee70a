{{- $secret := include "ccm.secret" . | fromJson }}
{{- if $secret.create }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret.name | quote }}
  namespace: {{ .Release.Namespace | quote }}
  {{- include "ccm.annotations" . }}
type: Opaque
data:
  {{- if .Values.cloudConfigContents }}
  cloud.conf: {{ .Values.cloudConfigContents | b64enc | quote }}
  {{- else }}
  cloud.conf: {{ include "ccm.cloudConf" . | trimPrefix "\n" | b64enc | quote }}
  {{- end }}
  {{- range $name, $content := $secret.extraFiles }}
  {{ $name | quote }}: {{ $content | b64enc | quote }}
  {{- end }}
{{- end }}
