# What a user of OCCM's chart might have, with every value that it does not share with an earlier release of ours.
enabled: true
nameOverride: occm
cluster: {name: prod}
commonAnnotations: {team: platform, tier: common}
podAnnotations: {tier: pod}
podLabels: {logs: kept}
dnsPolicy: ClusterFirstWithHostNet
controllerExtraArgs: |-
  - --cluster-cidr=10.244.0.0/16
  # A comment.
  - --user-agent={{ .Values.cluster.name }}-{{ .Release.Name }}
extraEnv:
  - {name: OS_CCM_REGIONAL, value: "true"}
extraInitContainers:
  - {name: wait, image: registry.example.com/busybox, securityContext: {runAsUser: 0}}
livenessProbe:
  httpGet: {port: 10258, path: /healthz/ping, scheme: HTTPS}
  initialDelaySeconds: 30
readinessProbe:
  periodSeconds: 7
podSecurityContext: {runAsUser: 2002}
securityContext: {readOnlyRootFilesystem: false}
resources:
  limits: {cpu: 50m, memory: 1Gi}
serviceMonitor:
  enabled: true
  additionalLabels: {release: prometheus}
cloudConfig:
  global: {auth-url: "https://keystone.example.com/v3", user-id: u, password: p, ca-file: /etc/kubernetes/pki/cloud-ca.pem}
  networking:
