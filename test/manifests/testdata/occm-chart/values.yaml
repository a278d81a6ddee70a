# Every value in the shape that OCCM's chart gives it, as in a values file that began as a copy of the defaults.
commonAnnotations: {}
image:
  repository: registry.k8s.io/provider-os/openstack-cloud-controller-manager
  tag: ""
imagePullSecrets: []
extraEnv: []
extraInitContainers: []
resources: {}
livenessProbe: {}
readinessProbe: {}
dnsPolicy: ClusterFirst
hostAliases: []
nodeSelector:
  node-role.kubernetes.io/control-plane: ""
tolerations:
  - {key: node.cloudprovider.kubernetes.io/uninitialized, value: "true", effect: NoSchedule}
  - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
podAnnotations: {}
podLabels: {}
podSecurityContext:
  runAsUser: 1001
securityContext: {}
enabledControllers: [cloud-node, cloud-node-lifecycle, route, service]
controllerExtraArgs: {}
serviceMonitor: {}
secret:
  enabled: true
  create: true
  name: cloud-config
logVerbosityLevel: 2
cloudConfig:
  global:
  networking:
  loadBalancer:
  blockStorage:
  metadata:
  route:
priorityClassName:
extraVolumes:
  - name: flexvolume-dir
    hostPath: {path: /usr/libexec/kubernetes/kubelet-plugins/volume/exec}
  - name: k8s-certs
    hostPath: {path: /etc/kubernetes/pki}
extraVolumeMounts:
  - {name: flexvolume-dir, mountPath: /usr/libexec/kubernetes/kubelet-plugins/volume/exec, readOnly: true}
  - {name: k8s-certs, mountPath: /etc/kubernetes/pki, readOnly: true}
cluster:
  name: kubernetes
clusterRoleName: system:cloud-controller-manager
serviceAccountName: cloud-controller-manager
