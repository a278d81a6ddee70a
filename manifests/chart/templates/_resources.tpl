{{/* Helm merges our default requests into limits that may be lower, which the API server refuses. Such a request is left out, and so equals the limit. */}}
{{- define "ccm.resources" -}}
{{- $resources := .Values.resources | default dict | deepCopy }}
{{- range $name, $default := dict "cpu" "100m" "memory" "128Mi" }}
{{- $limit := get ($resources.limits | default dict) $name }}
{{- if and $limit (eq (get ($resources.requests | default dict) $name | toString) $default) }}
{{- if lt (include "ccm.quantity" $limit | float64) (include "ccm.quantity" $default | float64) }}
{{- $_ := unset $resources.requests $name }}
{{- end }}
{{- end }}
{{- end }}
{{- toYaml $resources }}
{{- end }}

{{/* Gives a quantity such as 64Mi as a plain number. */}}
{{- define "ccm.quantity" -}}
{{- $factors := dict "m" 0.001 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 }}
{{- $unit := regexFind "[A-Za-z]+$" (toString .) }}
{{- mulf (trimSuffix $unit (toString .)) (get $factors $unit | default 1) }}
{{- end }}
