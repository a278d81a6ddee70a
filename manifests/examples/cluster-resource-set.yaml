# For Cluster API's management cluster: installs the controller in the Cluster that has the label
# openstack-ccm=prod. Each Cluster needs a set of its own, because each needs a cluster name of its own.
# docs/cluster-api.md has the command that makes the Secret.
apiVersion: addons.cluster.x-k8s.io/v1beta2
kind: ClusterResourceSet
metadata:
  name: prod-openstack-ccm
spec:
  clusterSelector:
    matchLabels: {openstack-ccm: prod}
  # Carry a new image, or rotated credentials, to the cluster once it exists.
  strategy: Reconcile
  resources:
    - {kind: Secret, name: prod-openstack-ccm}
