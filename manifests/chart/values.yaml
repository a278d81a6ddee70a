image:
  # What "make image" builds. Push it to your registry, and name that here.
  repository: localhost/openstack-cloud-controller-manager
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

cluster:
  # Part of every load balancer's name. Keep the one that you have.
  name: kubernetes
  # Pass the name through the variable CLUSTER_NAME, as the flat manifest does.
  nameInVariable: false
  # The pod CIDR, or one per family with a comma between. Routes need it.
  cidr: ""

secret:
  # False: mount nothing at /etc/config, and supply cloud.conf through extraVolumes.
  enabled: true
  # False: the Secret exists, with the key cloud.conf.
  create: true
  name: cloud-config
  # More files for /etc/config, by name, such as a CA bundle.
  extraFiles: {}

# The whole cloud.conf or clouds.yaml, as with --set-file. It overrules cloudConfig.
cloudConfigContents: ""
# The sections of cloud.conf, with its keys. A list repeats its key.
cloudConfig:
  global: {}
  networking: {}
  labels: {}
  nodes: {}
  loadBalancer: {}
  # A map from the name of each class to its keys.
  loadBalancerClasses: {}
  # The same for each [LoadBalancerNamespace].
  loadBalancerNamespaces: {}
  blockStorage: {}
  metadata: {}
  route: {}
  # Further clouds and regions, by name. Each takes global, networking, loadBalancer and route.
  # One that has global is a login of its own, and is served without being in cloudNames.
  clouds: {}
# The [Global "name"] sections, or clouds.yaml entries, of your own file to serve beside the default cloud.
cloudNames: []

# Where the API server is, if its Service address does not work before the
# Node is initialized, as in a cluster without kube-proxy.
apiServer:
  host: ""
  port: 6443

# DaemonSet or Deployment.
kind: DaemonSet
# For a Deployment. On the host network, more than there are Nodes for would block an upgrade.
replicas: 1
# For a hosted control plane: a Secret with the kubeconfig of the cluster to
# serve. The pods are then ordinary ones, in a Deployment, and get no RBAC.
kubeconfigSecret:
  name: ""
  key: value

logVerbosityLevel: 1
# Empty: all of them.
enabledControllers: []
# Act as each controller's own account in kube-system. It takes the right to mint their tokens.
useServiceAccountCredentials: false
# Allow listing pods and VolumeAttachments, for [Nodes] out-of-service. With that key in cloudConfig.nodes, it is allowed anyway.
outOfServicePermissions: false
# Wait for kube-controller-manager's in-tree loops to hand over.
leaderMigration: false
# More flags. The roles and the probes follow those that bear on them, such as --secure-port.
extraArgs: []
# The same, in the form of OCCM's chart: text that holds a YAML list, and is expanded as a template. extraArgs comes after it.
controllerExtraArgs: ""
# CLUSTER_NAME here overrules cluster.name, and CLOUD_CONFIG the path of the cloud config.
extraEnv: []
extraInitContainers: []
# If the cloud config, a flag or a variable names a file in /etc/kubernetes/pki that these do not provide, the host's directory is mounted too.
extraVolumes: []
extraVolumeMounts: []
hostAliases: []
# Empty: Default, which is the Node's DNS. A hosted control plane's pods get ClusterFirst.
dnsPolicy: ""
# Empty: a check of /healthz. One with only timings keeps that check.
livenessProbe: {}
readinessProbe: {}
# Each key replaces ours. The pod runs as user 1001, with no capabilities and a read-only file system.
podSecurityContext: {}
securityContext: {}

# Replaces openstack-cloud-controller-manager in the objects' names and in the selector.
nameOverride: ""
# For every object, and for the pods.
commonAnnotations: {}
serviceAccountName: cloud-controller-manager
clusterRoleName: system:cloud-controller-manager

# A selector cannot be changed. Empty: that of OCCM's chart, so that its release can be upgraded to this one.
selectorLabels: {}
podLabels: {}
podAnnotations: {}
nodeSelector: {}
# With neither this nor nodeSelector: any Node that has the control-plane label, whatever its value.
affinity: {}
# A DaemonSet's pods also tolerate every other taint. A hosted control plane's pods get tolerations and a priority only if you change them.
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule}
  - {key: node.kubernetes.io/network-unavailable, operator: Exists}
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
  - {key: node-role.kubernetes.io/master, operator: Exists}
  - {key: node.cluster.x-k8s.io/uninitialized, operator: Exists}
  - {key: CriticalAddonsOnly, operator: Exists}
priorityClassName: system-node-critical
# Enough for 500 Nodes. docs/performance.md has a table for larger clusters.
resources:
  requests:
    cpu: 100m
    memory: 128Mi

metrics:
  # Serve port 10258 on all addresses, behind a Service. serviceMonitor implies it.
  enabled: false
# These two need the Prometheus operator.
serviceMonitor:
  enabled: false
  labels: {}
  # The same as labels, under the name that OCCM's chart has for it.
  additionalLabels: {}
  interval: 30s
  # With kubeconfigSecret: a Secret whose key "token" may get /metrics in the cluster that is served.
  tokenSecret: ""
prometheusRule:
  enabled: false
  labels: {}
  # Where your readers find docs/troubleshooting.md. Empty: in the project's repository.
  runbookURL: ""
# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Empty: the release's.
  namespace: ""
  # What the sidecar looks for. Empty: grafana_dashboard: "1".
  labels: {}
  annotations: {}
