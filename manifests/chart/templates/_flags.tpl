{{/* controllerExtraArgs and then extraArgs, as a JSON list. */}}
{{- define "ccm.extraArgs" -}}
{{- $args := .Values.controllerExtraArgs | default list }}
{{- $shape := "controllerExtraArgs must be a list of flags, or a block of text with one such as \"- --cluster-cidr=10.244.0.0/16\" on each line" }}
{{- if kindIs "string" $args }}
{{- $parsed := print "args:\n" (tpl $args . | indent 2) | fromYaml }}
{{- if $parsed.Error }}
{{- fail (printf "%s: %s" $shape $parsed.Error) }}
{{- end }}
{{- $args = $parsed.args | default list }}
{{- end }}
{{- if not (kindIs "slice" $args) }}
{{- fail $shape }}
{{- end }}
{{- $strings := list }}
{{- range $args }}
{{- if or (kindIs "map" .) (kindIs "slice" .) (kindIs "invalid" .) }}
{{- fail (printf "%s. Quote a flag that holds \": \"" $shape) }}
{{- end }}
{{- $strings = append $strings (kindIs "string" . | ternary . (toJson .)) }}
{{- end }}
{{- concat $strings (.Values.extraArgs | default list) | toJson }}
{{- end }}

{{/* What the roles, the probes and the port must agree with, once the extra arguments have had the last word. It is JSON. */}}
{{- define "ccm.flags" -}}
{{- $isExposed := or (.Values.kubeconfigSecret).name (include "ccm.servesMetrics" .) }}
{{- $switches := dict "use-service-account-credentials" .Values.useServiceAccountCredentials "enable-leader-migration" .Values.leaderMigration }}
{{- $values := dict "secure-port" "10258" "bind-address" (empty $isExposed | ternary "127.0.0.1" "0.0.0.0")
  "leader-elect-resource-name" "cloud-controller-manager" "leader-elect-resource-namespace" "kube-system" }}
{{- $awaited := "" }}
{{- range include "ccm.extraArgs" . | fromJsonArray }}
{{- $parts := splitn "=" 2 . }}
{{- $name := trimPrefix "--" $parts._0 | replace "_" "-" }}
{{- if $awaited }}
{{- $_ := set $values $awaited . }}
{{- $awaited = "" }}
{{- else if hasKey $switches $name }}
{{- $_ := set $switches $name (has ($parts._1 | default "true" | lower) (list "true" "t" "1")) }}
{{- else if and (hasKey $values $name) (contains "=" .) }}
{{- $_ := set $values $name $parts._1 }}
{{- else if hasKey $values $name }}
{{- $awaited = $name }}
{{- end }}
{{- end }}
{{- range $variable := .Values.extraEnv }}
{{- $known := eq ((($variable.valueFrom).fieldRef).fieldPath | toString) "metadata.namespace" | ternary $.Release.Namespace $variable.value }}
{{- range $name, $value := $values }}
{{- if $known }}
{{- $_ := set $values $name (replace (printf "$(%s)" $variable.name) (toString $known) $value) }}
{{- end }}
{{- end }}
{{- end }}
{{- /* A hosted control plane gets no roles. */}}
{{- range $name, $value := empty (.Values.kubeconfigSecret).name | ternary (omit $values "bind-address") (pick $values "secure-port") }}
{{- if contains "$(" $value }}
{{- fail (printf "--%s=%s: the chart writes the roles and the probes from this flag, and cannot know what that variable will hold. Give the value itself." $name $value) }}
{{- end }}
{{- end }}
{{- $port := get $values "secure-port" | atoi }}
{{- $address := get $values "bind-address" }}
{{- $isLoopback := or (hasPrefix "127." $address) (eq $address "::1") }}
{{- if and (.Values.serviceMonitor).enabled (or (not $port) $isLoopback) }}
{{- fail "Prometheus could not reach the metrics, since the extra arguments have --secure-port=0 or a --bind-address on loopback. Remove that flag, or turn off serviceMonitor." }}
{{- end }}
{{- /* A pod on the host network has no IP until its Node has one, so its probes name a host wherever they can. */}}
{{- $probeHost := "" }}
{{- if has $address (list "0.0.0.0" "::") }}
{{- $probeHost = empty (.Values.kubeconfigSecret).name | ternary "127.0.0.1" "" }}
{{- else if not (contains "$(" $address) }}
{{- $probeHost = $address }}
{{- end }}
{{- dict "port" $port "probeHost" $probeHost
  "usesAccounts" (get $switches "use-service-account-credentials") "migratesLeader" (get $switches "enable-leader-migration")
  "leaseName" (get $values "leader-elect-resource-name") "leaseNamespace" (get $values "leader-elect-resource-namespace") | toJson }}
{{- end }}
