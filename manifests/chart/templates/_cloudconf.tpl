{{/* gcfg knows four escapes. Helm's "quote" would write others, which it rejects. */}}
{{- define "ccm.quoted" -}}
"{{ . | replace "\\" "\\\\" | replace "\"" "\\\"" | replace "\n" "\\n" | replace "\t" "\\t" }}"
{{- end }}

{{/* Takes a list of a header and its keys. */}}
{{- define "ccm.section" -}}
{{- if last . }}
[{{ first . }}]
{{- range $key, $values := last . }}
{{- range kindIs "slice" $values | ternary $values (list $values) }}
{{- if kindIs "string" . }}
{{- if regexMatch "[\r\x00]" . }}
{{- fail (printf "cloudConfig: %s holds a carriage return or a NUL, which a cloud.conf cannot. Give a clouds.yaml as cloudConfigContents." $key) }}
{{- end }}
{{ $key }} = {{ include "ccm.quoted" . }}
{{- else if not (kindIs "invalid" .) }}
{{- /* Helm reads each number of a values file as a float, which is exact only below 2^53. */}}
{{- if and (kindIs "float64" .) (ge (float64 .) 9007199254740992.0) }}
{{- fail (printf "cloudConfig: %s is a number too long for Helm to keep all its digits. Put it in quotes." $key) }}
{{- end }}
{{ $key }} = {{ toJson . }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- define "ccm.cloudConf" -}}
{{- with .Values.cloudConfig | default (dict "global" nil) }}
{{- $hasLogin := .global }}
{{- range .clouds }}
{{- $hasLogin = or $hasLogin .global }}
{{- end }}
{{- if not $hasLogin }}
{{- fail "No cloud configuration: add --set-file cloudConfigContents=cloud.conf, or set cloudConfig.global, or set secret.create=false if the Secret exists." }}
{{- end }}
{{- include "ccm.section" (list "Global" .global) }}
{{- include "ccm.section" (list "Networking" .networking) }}
{{- include "ccm.section" (list "Labels" .labels) }}
{{- include "ccm.section" (list "Nodes" .nodes) }}
{{- include "ccm.section" (list "LoadBalancer" .loadBalancer) }}
{{- range $name, $keys := .loadBalancerClasses }}
{{- include "ccm.section" (list (print "LoadBalancerClass " (include "ccm.quoted" $name)) $keys) }}
{{- end }}
{{- range $name, $keys := .loadBalancerNamespaces }}
{{- include "ccm.section" (list (print "LoadBalancerNamespace " (include "ccm.quoted" $name)) $keys) }}
{{- end }}
{{- include "ccm.section" (list "BlockStorage" .blockStorage) }}
{{- include "ccm.section" (list "Metadata" .metadata) }}
{{- include "ccm.section" (list "Route" .route) }}
{{- range $name, $cloud := .clouds }}
{{- $quoted := include "ccm.quoted" $name }}
{{- include "ccm.section" (list (print "Global " $quoted) $cloud.global) }}
{{- include "ccm.section" (list (print "Networking " $quoted) $cloud.networking) }}
{{- include "ccm.section" (list (print "LoadBalancer " $quoted) $cloud.loadBalancer) }}
{{- include "ccm.section" (list (print "Route " $quoted) $cloud.route) }}
{{- end }}
{{- end }}
{{ end }}
