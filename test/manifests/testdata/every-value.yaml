image: {repository: registry.example.com/ccm, tag: "1", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
cluster: {name: prod, cidr: 10.244.0.0/16}
secret: {name: own, extraFiles: {ca.pem: CA}}
apiServer: {host: "2001:db8::1", port: 443}
logVerbosityLevel: 0
enabledControllers: ["*", -route]
useServiceAccountCredentials: true
outOfServicePermissions: true
leaderMigration: true
extraArgs: [--user-agent=a]
extraEnv: [{name: OS_CCM_REGIONAL, value: "true"}]
extraVolumes: [{name: ca, configMap: {name: ca}}]
extraVolumeMounts: [{name: ca, mountPath: /etc/ca}]
hostAliases: [{ip: 192.0.2.1, hostnames: [keystone.example.com]}]
serviceAccountName: ccm
clusterRoleName: ccm
selectorLabels: {a: b}
podAnnotations: {a: "1"}
nodeSelector: {node-role.kubernetes.io/control-plane: "true"}
affinity: {podAntiAffinity: {}}
tolerations: []
priorityClassName: ""
resources: {limits: {memory: 1Gi}}
metrics: {enabled: true}
serviceMonitor: {enabled: true, interval: 1m, tokenSecret: scrape}
