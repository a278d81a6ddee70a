# For Cluster API's management cluster: installs the controller in each Cluster
# of this namespace that has the label ccm=openstack. docs/install.md has the
# commands that make the two resources.
apiVersion: addons.cluster.x-k8s.io/v1beta1
kind: ClusterResourceSet
metadata:
  name: openstack-ccm
spec:
  clusterSelector:
    matchLabels: {ccm: openstack}
  # Carry a new image, or rotated credentials, to clusters that exist.
  strategy: Reconcile
  resources:
    - {kind: Secret, name: openstack-ccm-cloud-config}
    - {kind: ConfigMap, name: openstack-ccm}
