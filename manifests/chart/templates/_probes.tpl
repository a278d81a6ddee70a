{{/* The container's probes. One in the values replaces ours, and gets our check if it has only timings. */}}
{{- define "ccm.probes" -}}
{{- $flags := include "ccm.flags" . | fromJson }}
{{- $check := dict "port" $flags.port "path" "/healthz" "scheme" "HTTPS" }}
{{- range $name, $failures := dict "startupProbe" 60 "livenessProbe" 6 "readinessProbe" 3 }}
{{- $timings := dict "periodSeconds" (eq $name "startupProbe" | ternary 3 10) "timeoutSeconds" 5 "failureThreshold" $failures }}
{{- $probe := get $.Values $name | default dict | deepCopy }}
{{- $hasCheck := or $probe.httpGet $probe.tcpSocket $probe.exec $probe.grpc }}
{{- if and (not $hasCheck) $flags.port }}
{{- $probe = include "ccm.overlay" (list $timings $probe (dict "httpGet" $check)) | fromJson }}
{{- else if and (not $hasCheck) $probe }}
{{- fail (printf "%s has nothing to check, since --secure-port=0 turns /healthz off." $name) }}
{{- end }}
{{- with $probe.exec }}
{{- $program := .command | default list | first | toString }}
{{- if not (or (eq (base $program) "openstack-cloud-controller-manager") (include "ccm.isMounted" (list $ $program))) }}
{{- fail (printf "%s runs %s, but the image holds no shell and no program but the controller. Remove the probe to get one of /healthz." $name $program) }}
{{- end }}
{{- end }}
{{- with or $probe.httpGet $probe.tcpSocket }}
{{- if and $flags.probeHost (not .host) (has (toString .port) (list "http" (toString $flags.port))) }}
{{- $_ := set . "host" $flags.probeHost }}
{{- end }}
{{- end }}
{{- with $probe }}
{{ $name }}:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
