{{/* Takes a list of the chart's context and a path. True if extraVolumeMounts has the path. */}}
{{- define "ccm.isMounted" -}}
{{- $path := last . }}
{{- range (first .).Values.extraVolumeMounts }}
{{- if hasPrefix (print (trimSuffix "/" .mountPath) "/") (print $path "/") }}true{{ end }}
{{- end }}
{{- end }}

{{/*
OCCM's chart mounts the host's /etc/kubernetes/pki by default, so its users' values need not say so.
We mount it only if the cloud config names a file there that no other mount provides.
*/}}
{{- define "ccm.needsHostPKI" -}}
{{- if and (.Values.secret).enabled (not (.Values.kubeconfigSecret).name) }}
{{- $config := "" }}
{{- if .Values.secret.create }}
{{- $config = .Values.cloudConfigContents | default "" }}
{{- if not $config }}
{{- $config = include "ccm.cloudConf" . }}
{{- end }}
{{- else }}
{{- $config = dig "data" "cloud.conf" "" (lookup "v1" "Secret" .Release.Namespace .Values.secret.name) | b64dec }}
{{- end }}
{{- range regexFindAll "(?m)^[^#;\n]*[=:][ \t\"']*/etc/kubernetes/pki/[^\\s\"']+" $config -1 }}
{{- if not (include "ccm.isMounted" (list $ (regexFind "/etc/kubernetes/pki/.*" .))) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}
