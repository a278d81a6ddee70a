{{- define "ccm.name" -}}
openstack-cloud-controller-manager
{{- end }}

{{- define "ccm.labels" -}}
{{- toYaml (.Values.selectorLabels | default (dict "app" (include "ccm.name" .) "component" "controllermanager" "release" .Release.Name)) }}
{{- end }}

{{- define "ccm.servesMetrics" -}}
{{- if or .Values.metrics.enabled .Values.serviceMonitor.enabled }}true{{ end }}
{{- end }}

{{- define "ccm.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ .Values.serviceAccountName | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* The kubelet expands $(NAME) in arguments, and turns $$ into $. */}}
{{- define "ccm.literal" -}}
{{ replace "$" "$$" . | quote }}
{{- end }}

{{- define "ccm.checksLeftovers" -}}
{{- $setting := get (.Values.cloudConfig.nodes | default dict) "out-of-service" | toString | lower }}
{{- if or .Values.outOfServicePermissions (has $setting (list "true" "yes" "on" "1")) }}true{{ end }}
{{- end }}

{{/* A JSON list of cloudNames, and of the logins in cloudConfig.clouds if the chart writes the file from that. */}}
{{- define "ccm.cloudNames" -}}
{{- $names := .Values.cloudNames | default list }}
{{- if and .Values.secret.enabled .Values.secret.create (not .Values.cloudConfigContents) }}
{{- range $name, $cloud := .Values.cloudConfig.clouds }}
{{- if $cloud.global }}
{{- $names = append $names $name }}
{{- end }}
{{- end }}
{{- end }}
{{- uniq $names | toJson }}
{{- end }}
