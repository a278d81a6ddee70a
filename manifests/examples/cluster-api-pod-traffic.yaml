# A JSON patch that lets routed pod traffic into the Nodes of an OpenStackCluster. Put your pod CIDR in it.
# It adds to the list of rules that Cluster API's default template has. See docs/cluster-api.md.
- op: add
  path: /spec/managedSecurityGroups/allNodesSecurityGroupRules/-
  value:
    name: pods
    description: Traffic from pods on other Nodes
    direction: ingress
    etherType: IPv4
    remoteIPPrefix: 192.168.0.0/16
