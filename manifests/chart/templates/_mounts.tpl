{{/* OCCM's chart has these in the defaults of both extraVolumes and extraVolumeMounts, so its users may have replaced only one list. */}}
{{- define "ccm.occmVolumes" -}}
k8s-certs: /etc/kubernetes/pki
flexvolume-dir: /usr/libexec/kubernetes/kubelet-plugins/volume/exec
{{- end }}

{{/* extraVolumes as a JSON list. If it is empty, those of OCCM's volumes that a container mounts. */}}
{{- define "ccm.extraVolumes" -}}
{{- $mounted := dict }}
{{- range append (.Values.extraInitContainers | default list) (dict "volumeMounts" .Values.extraVolumeMounts) }}
{{- range .volumeMounts }}
{{- $_ := set $mounted (toString .name) true }}
{{- end }}
{{- end }}
{{- $implied := list }}
{{- range $name, $path := include "ccm.occmVolumes" . | fromYaml }}
{{- if hasKey $mounted $name }}
{{- $implied = append $implied (dict "name" $name "hostPath" (dict "path" $path)) }}
{{- end }}
{{- end }}
{{- .Values.extraVolumes | default $implied | toJson }}
{{- end }}

{{/* extraVolumeMounts as a JSON list. If it is empty, OCCM's mounts of the volumes in extraVolumes. */}}
{{- define "ccm.extraVolumeMounts" -}}
{{- $implied := list }}
{{- range $volume := .Values.extraVolumes }}
{{- with get (include "ccm.occmVolumes" $ | fromYaml) (toString $volume.name) }}
{{- $implied = append $implied (dict "name" $volume.name "mountPath" . "readOnly" true) }}
{{- end }}
{{- end }}
{{- .Values.extraVolumeMounts | default $implied | toJson }}
{{- end }}

{{/* Takes a list of the chart's context and a path. True if extraVolumeMounts has the path. */}}
{{- define "ccm.isMounted" -}}
{{- $path := last . }}
{{- range include "ccm.extraVolumeMounts" (first .) | fromJsonArray }}
{{- if hasPrefix (print (trimSuffix "/" .mountPath) "/") (print $path "/") }}true{{ end }}
{{- end }}
{{- end }}

{{/*
OCCM's chart mounts the host's /etc/kubernetes/pki by default, so its users' values need not say so.
We mount it only if the cloud config, a flag or a variable names a file there that no other mount provides.
*/}}
{{- define "ccm.needsHostPKI" -}}
{{- if not (.Values.kubeconfigSecret).name }}
{{- $secret := include "ccm.secret" . | fromJson }}
{{- $config := "" }}
{{- if $secret.create }}
{{- $config = .Values.cloudConfigContents | default "" }}
{{- if not $config }}
{{- $config = include "ccm.cloudConf" . }}
{{- end }}
{{- else if $secret.enabled }}
{{- $config = dig "data" "cloud.conf" "" (lookup "v1" "Secret" .Release.Namespace $secret.name) | b64dec }}
{{- end }}
{{- $settings := concat (regexFindAll "(?m)^[^#;\n]*[=:][ \t\"']*/etc/kubernetes/pki/[^\\s\"']+" $config -1) (include "ccm.extraArgs" . | fromJsonArray) }}
{{- range .Values.extraEnv }}
{{- $settings = append $settings (toString .value) }}
{{- end }}
{{- range $settings }}
{{- with regexFind "(^|[=: \t\"'])/etc/kubernetes/pki(/.*)?$" . | regexFind "/.*" }}
{{- if not (include "ccm.isMounted" (list $ .)) }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
