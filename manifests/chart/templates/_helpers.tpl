{{/*
Any value can be missing: a null removes it, and "helm upgrade --reuse-values" drops all
of this chart's defaults. So the templates write (.Values.a).b, and repeat the defaults they need.
*/}}

{{- define "ccm.name" -}}
{{ .Values.nameOverride | default "openstack-cloud-controller-manager" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "ccm.accountName" -}}
{{ .Values.serviceAccountName | default "cloud-controller-manager" | quote }}
{{- end }}

{{- define "ccm.roleName" -}}
{{ .Values.clusterRoleName | default "system:cloud-controller-manager" | quote }}
{{- end }}

{{/* Takes a list of maps, and gives one as JSON. A later key replaces an earlier one, and a null removes it. */}}
{{- define "ccm.overlay" -}}
{{- $result := dict }}
{{- range $map := . }}
{{- range $key, $value := $map | default dict }}
{{- $_ := set $result $key $value }}
{{- if kindIs "invalid" $value }}
{{- $_ := unset $result $key }}
{{- end }}
{{- end }}
{{- end }}
{{- toJson $result }}
{{- end }}

{{/* The line of an object's metadata that holds commonAnnotations, if there are any. */}}
{{- define "ccm.annotations" -}}
{{- with include "ccm.overlay" (list .Values.commonAnnotations) | fromJson }}
  annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{/* The value "secret" as JSON, with its defaults. It is created only if it is also enabled. */}}
{{- define "ccm.secret" -}}
{{- $given := .Values.secret | default (dict "create" true) }}
{{- $isEnabled := ne (toString $given.enabled) "false" }}
{{- dict "enabled" $isEnabled "create" (and $isEnabled $given.create) "name" ($given.name | default "cloud-config") "extraFiles" $given.extraFiles | toJson }}
{{- end }}

{{/* Takes an image's tag. */}}
{{- define "ccm.looksLikeOCCMsTag" -}}
{{- if regexMatch "^v1\\.[1-4][0-9]\\.[0-9]+(@.*)?$" (toString .) }}true{{ end }}
{{- end }}

{{/*
OCCM's own image cannot work under this chart's roles, so a values file that names it gets ours.
A file may name it by its tag alone. A packaged chart can tell, as long as its own version is not like OCCM's.
*/}}
{{- define "ccm.namesOCCMsImage" -}}
{{- $ours := index .Chart.Annotations "image-repository" }}
{{- $repository := (.Values.image).repository | default $ours }}
{{- $canTell := and (eq $repository $ours) (ne .Chart.AppVersion "dev") (not (include "ccm.looksLikeOCCMsTag" .Chart.AppVersion)) }}
{{- if regexMatch "(^|/)(provider-os|k8scloudprovider)/openstack-cloud-controller-manager$" $repository }}true
{{- else if and $canTell (include "ccm.looksLikeOCCMsTag" (.Values.image).tag) }}true
{{- end }}
{{- end }}

{{- define "ccm.image" -}}
{{- $image := include "ccm.namesOCCMsImage" . | empty | ternary .Values.image dict }}
{{- ($image).repository | default (index .Chart.Annotations "image-repository") }}:{{ ($image).tag | default .Chart.AppVersion }}
{{- end }}

{{- define "ccm.labels" -}}
{{- toYaml (.Values.selectorLabels | default (dict "app" (include "ccm.name" .) "component" "controllermanager" "release" .Release.Name)) }}
{{- end }}

{{- define "ccm.servesMetrics" -}}
{{- if or (.Values.metrics).enabled (.Values.serviceMonitor).enabled }}true{{ end }}
{{- end }}

{{- define "ccm.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "ccm.accountName" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* The kubelet expands $(NAME) in arguments, and turns $$ into $. */}}
{{- define "ccm.literal" -}}
{{ replace "$" "$$" . | quote }}
{{- end }}

{{- define "ccm.checksLeftovers" -}}
{{- $setting := get ((.Values.cloudConfig).nodes | default dict) "out-of-service" | toString | lower }}
{{- if or .Values.outOfServicePermissions (has $setting (list "true" "yes" "on" "1")) }}true{{ end }}
{{- end }}

{{/* A JSON list of cloudNames, and of the logins in cloudConfig.clouds if the chart writes the file from that. */}}
{{- define "ccm.cloudNames" -}}
{{- $names := .Values.cloudNames | default list }}
{{- if and (include "ccm.secret" . | fromJson).create (not .Values.cloudConfigContents) }}
{{- range $name, $cloud := (.Values.cloudConfig).clouds }}
{{- if $cloud.global }}
{{- $names = append $names $name }}
{{- end }}
{{- end }}
{{- end }}
{{- uniq $names | toJson }}
{{- end }}

{{/* A template cannot read a default that a values file has replaced, so this repeats the keys of the default tolerations. */}}
{{- define "ccm.hasOwnTolerations" -}}
{{- $keys := list }}
{{- range .Values.tolerations }}
{{- $keys = append $keys .key }}
{{- end }}
{{- $defaults := list "node.cloudprovider.kubernetes.io/uninitialized" "node.kubernetes.io/not-ready" "node.kubernetes.io/network-unavailable"
  "node-role.kubernetes.io/control-plane" "node-role.kubernetes.io/master" "node.cluster.x-k8s.io/uninitialized" "CriticalAddonsOnly" }}
{{- if and $keys (not (deepEqual $keys $defaults)) }}true{{ end }}
{{- end }}
