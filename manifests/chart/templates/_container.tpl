{{- define "ccm.container" -}}
{{- $isHosted := (.Values.kubeconfigSecret).name }}
{{- $extraArgs := include "ccm.extraArgs" . | fromJsonArray }}
{{- $clusterName := (.Values.cluster).name | default "kubernetes" }}
{{- /* OCCM's pod takes two flags from variables, which extraEnv may replace and other values may refer to. */}}
{{- $variables := dict }}
{{- $replaced := dict }}
{{- range .Values.extraEnv }}
{{- $_ := set $replaced .name true }}
{{- end }}
{{- range $name, $value := dict "CLOUD_CONFIG" "/etc/config/cloud.conf" "CLUSTER_NAME" $clusterName }}
{{- $isUsed := contains (printf "$(%s)" $name) (toJson (list $extraArgs $.Values.extraEnv)) }}
{{- if and (not (hasKey $replaced $name)) (or $isUsed (and (eq $name "CLUSTER_NAME") ($.Values.cluster).nameInVariable)) }}
{{- $_ := set $variables $name $value }}
{{- end }}
{{- end -}}
name: openstack-cloud-controller-manager
{{- if include "ccm.namesOCCMsImage" . }}
# The values name OCCM's image, which cannot work under this chart's roles, so this is the chart's own.
{{- end }}
image: {{ include "ccm.image" . | quote }}
imagePullPolicy: {{ (.Values.image).pullPolicy | default "IfNotPresent" }}
args:
  - /bin/openstack-cloud-controller-manager
  - --cloud-provider=openstack
  - --cloud-config={{ hasKey $replaced "CLOUD_CONFIG" | ternary "$(CLOUD_CONFIG)" "/etc/config/cloud.conf" }}
  {{- if or $replaced.CLUSTER_NAME (.Values.cluster).nameInVariable }}
  - --cluster-name=$(CLUSTER_NAME)
  {{- else }}
  - {{ include "ccm.literal" (print "--cluster-name=" $clusterName) }}
  {{- end }}
  - --v={{ .Values.logVerbosityLevel | default 0 }}
  {{- if not (or $isHosted (include "ccm.servesMetrics" .)) }}
  - --bind-address=127.0.0.1
  {{- end }}
  {{- with (.Values.cluster).cidr }}
  - {{ include "ccm.literal" (print "--cluster-cidr=" .) }}
  {{- end }}
  {{- range include "ccm.cloudNames" . | fromJsonArray }}
  - {{ include "ccm.literal" (print "--cloud-name=" .) }}
  {{- end }}
  {{- with .Values.enabledControllers }}
  - {{ include "ccm.literal" (print "--controllers=" (join "," .)) }}
  {{- end }}
  {{- if .Values.useServiceAccountCredentials }}
  - --use-service-account-credentials=true
  {{- end }}
  {{- if .Values.leaderMigration }}
  - --enable-leader-migration=true
  {{- end }}
  {{- if $isHosted }}
  - --kubeconfig=/etc/kubeconfig/kubeconfig
  - --authentication-kubeconfig=/etc/kubeconfig/kubeconfig
  - --authorization-kubeconfig=/etc/kubeconfig/kubeconfig
  {{- end }}
  {{- range $extraArgs }}
  - {{ quote . }}
  {{- end }}
{{- if or $variables (.Values.apiServer).host .Values.extraEnv }}
env:
  {{- range $name, $value := $variables }}
  - {name: {{ $name }}, value: {{ include "ccm.literal" $value }}}
  {{- end }}
  {{- with (.Values.apiServer).host }}
  {{- range $name, $value := dict "KUBERNETES_SERVICE_HOST" . "KUBERNETES_SERVICE_PORT" ($.Values.apiServer.port | default 6443) }}
  {{- if not (hasKey $replaced $name) }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- end }}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
{{- with (include "ccm.flags" . | fromJson).port }}
ports:
  - {name: http, containerPort: {{ . }}}
{{- end }}
{{- include "ccm.probes" . }}
resources:
  {{- include "ccm.resources" . | nindent 2 }}
securityContext:
  {{- include "ccm.securityContext" . | fromJson | toYaml | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  {{- if (include "ccm.secret" . | fromJson).enabled }}
  - {name: cloud-config-volume, mountPath: /etc/config, readOnly: true}
  {{- end }}
  {{- if $isHosted }}
  - {name: kubeconfig, mountPath: /etc/kubeconfig, readOnly: true}
  {{- end }}
  {{- if include "ccm.needsHostPKI" . }}
  - {name: host-pki, mountPath: /etc/kubernetes/pki, readOnly: true}
  {{- end }}
  {{- with include "ccm.extraVolumeMounts" . | fromJsonArray }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
