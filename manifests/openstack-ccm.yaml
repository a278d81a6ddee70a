# Generated from the Helm chart by "make generate". It needs the Secret kube-system/cloud-config, with the key cloud.conf.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "cloud-controller-manager"
  namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "system:cloud-controller-manager"
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list, watch, update, patch, delete]
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [nodes/status, services/status]
    verbs: [patch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "system:cloud-controller-manager"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "system:cloud-controller-manager"
subjects:
  - kind: ServiceAccount
    name: "cloud-controller-manager"
    namespace: "kube-system"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: "system:cloud-controller-manager"
  namespace: kube-system
rules:
  # RBAC cannot limit "create" by name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["cloud-controller-manager"]
    verbs: [get, update]
  # The CAs that callers of port 10258 are checked against.
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [extension-apiserver-authentication]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: "system:cloud-controller-manager"
  namespace: kube-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: "system:cloud-controller-manager"
subjects:
  - kind: ServiceAccount
    name: "cloud-controller-manager"
    namespace: "kube-system"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: openstack-cloud-controller-manager
  namespace: "kube-system"
  labels:
    k8s-app: openstack-cloud-controller-manager
spec:
  selector:
    matchLabels:
      k8s-app: openstack-cloud-controller-manager
  template:
    metadata:
      labels:
        k8s-app: openstack-cloud-controller-manager
    spec:
      serviceAccountName: "cloud-controller-manager"
      priorityClassName: "system-node-critical"
      # The pod network and the cluster's DNS both wait for this controller.
      hostNetwork: true
      dnsPolicy: Default
      tolerations:
        - key: node.cloudprovider.kubernetes.io/uninitialized
          operator: Exists
        - effect: NoSchedule
          key: node.kubernetes.io/not-ready
          operator: Exists
        - key: node.kubernetes.io/network-unavailable
          operator: Exists
        - key: node-role.kubernetes.io/control-plane
          operator: Exists
        - key: node-role.kubernetes.io/master
          operator: Exists
        - key: node.cluster.x-k8s.io/uninitialized
          operator: Exists
        - key: CriticalAddonsOnly
          operator: Exists
        # And any that an installer adds, which would hang a new cluster.
        - operator: Exists
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      securityContext:
        fsGroup: 1001
        runAsGroup: 1001
        runAsNonRoot: true
        runAsUser: 1001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: openstack-cloud-controller-manager
          image: "localhost/openstack-cloud-controller-manager:dev"
          imagePullPolicy: IfNotPresent
          args:
            - /bin/openstack-cloud-controller-manager
            - --cloud-provider=openstack
            - --cloud-config=/etc/config/cloud.conf
            - --cluster-name=$(CLUSTER_NAME)
            - --v=1
            - --bind-address=127.0.0.1
          env:
            - {name: CLUSTER_NAME, value: "kubernetes"}
          ports:
            - {name: http, containerPort: 10258}
          livenessProbe:
            failureThreshold: 6
            httpGet:
              host: 127.0.0.1
              path: /healthz
              port: 10258
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            failureThreshold: 3
            httpGet:
              host: 127.0.0.1
              path: /healthz
              port: 10258
              scheme: HTTPS
            periodSeconds: 10
            timeoutSeconds: 5
          startupProbe:
            failureThreshold: 60
            httpGet:
              host: 127.0.0.1
              path: /healthz
              port: 10258
              scheme: HTTPS
            periodSeconds: 3
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - {name: cloud-config-volume, mountPath: /etc/config, readOnly: true}
      volumes:
        - name: cloud-config-volume
          secret:
            secretName: "cloud-config"
            defaultMode: 288 # 0440
