# Three replicas that no single hypervisor failure can take down together.
# The constraint holds when a pod is scheduled. descheduler-policy.yaml restores
# it after a migration has brought two of their Nodes to one hypervisor.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      topologySpreadConstraints:
        - topologyKey: topology.openstack.org/host-id
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels: {app: web}
          # Count each revision on its own, so that a rollout ends up spread too.
          matchLabelKeys: [pod-template-hash]
          # Leave out hypervisors that hold only control-plane Nodes.
          nodeTaintsPolicy: Honor
      containers:
        - name: web
          image: nginx
          resources:
            requests: {cpu: 100m}
