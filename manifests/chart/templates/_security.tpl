{{/* The values go over our settings key by key. Where one of ours would keep the pod from starting with them, it gives way. */}}

{{- define "ccm.podSecurityContext" -}}
{{- $ours := dict "runAsNonRoot" true "runAsUser" 1001 "runAsGroup" 1001 "fsGroup" 1001 "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- include "ccm.overlay" (list $ours (include "ccm.allowRoot" .Values.podSecurityContext | fromJson)) }}
{{- end }}

{{- define "ccm.securityContext" -}}
{{- $ours := dict "allowPrivilegeEscalation" false "readOnlyRootFilesystem" true "capabilities" (dict "drop" (list "ALL")) }}
{{- $given := include "ccm.allowRoot" .Values.securityContext | fromJson }}
{{- if or $given.privileged (has "CAP_SYS_ADMIN" (($given.capabilities).add | default list)) }}
{{- $_ := unset $ours "allowPrivilegeEscalation" }}
{{- end }}
{{- include "ccm.overlay" (list $ours $given) }}
{{- end }}

{{- define "ccm.initContainers" -}}
{{- $containers := deepCopy .Values.extraInitContainers }}
{{- range $containers }}
{{- if .securityContext }}
{{- $_ := set . "securityContext" (include "ccm.allowRoot" .securityContext | fromJson) }}
{{- end }}
{{- end }}
{{- toYaml $containers }}
{{- end }}

{{/* Takes a security context, and gives it as JSON. One that asks for user 0 is freed from our runAsNonRoot. */}}
{{- define "ccm.allowRoot" -}}
{{- $context := . | default dict | deepCopy }}
{{- if and (eq (toString $context.runAsUser) "0") (not (hasKey $context "runAsNonRoot")) }}
{{- $_ := set $context "runAsNonRoot" false }}
{{- end }}
{{- toJson $context }}
{{- end }}
