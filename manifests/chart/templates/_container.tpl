{{- define "ccm.container" -}}
{{- $isHosted := .Values.kubeconfigSecret.name -}}
name: {{ include "ccm.name" . }}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
args:
  - /bin/openstack-cloud-controller-manager
  - --cloud-provider=openstack
  - --cloud-config=/etc/config/cloud.conf
  - {{ include "ccm.literal" (print "--cluster-name=" .Values.cluster.name) }}
  - --v={{ .Values.logVerbosityLevel }}
  {{- if not (or $isHosted (include "ccm.servesMetrics" .)) }}
  - --bind-address=127.0.0.1
  {{- end }}
  {{- with .Values.cluster.cidr }}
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
  {{- range .Values.extraArgs }}
  - {{ quote . }}
  {{- end }}
{{- if or .Values.apiServer.host .Values.extraEnv }}
env:
  {{- with .Values.apiServer.host }}
  - {name: KUBERNETES_SERVICE_HOST, value: {{ quote . }}}
  - {name: KUBERNETES_SERVICE_PORT, value: {{ quote $.Values.apiServer.port }}}
  {{- end }}
  {{- with .Values.extraEnv }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
ports:
  - {name: http, containerPort: 10258}
{{- if not $isHosted }}
# The probes name a host because a pod has no IP until its Node has one.
{{- end }}
{{- range $probe, $failures := dict "startupProbe" 60 "livenessProbe" 6 "readinessProbe" 3 }}
{{ $probe }}:
  httpGet: { {{- if not $isHosted }}host: 127.0.0.1, {{ end }}port: 10258, path: /healthz, scheme: HTTPS}
  periodSeconds: {{ eq $probe "startupProbe" | ternary 3 10 }}
  timeoutSeconds: 5
  failureThreshold: {{ $failures }}
{{- end }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  {{- if .Values.secret.enabled }}
  - {name: cloud-config-volume, mountPath: /etc/config, readOnly: true}
  {{- end }}
  {{- if $isHosted }}
  - {name: kubeconfig, mountPath: /etc/kubeconfig, readOnly: true}
  {{- end }}
  {{- with .Values.extraVolumeMounts }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end }}
