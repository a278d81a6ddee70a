package addresses

import "github.com/openstack-ccm/openstack-ccm/internal/node/initialize"

// stuckNodes counts the Nodes whose addresses cannot be written. They share the gauge
// of Nodes that cannot be initialized, since a Node is of no use without its addresses.
var stuckNodes = initialize.StuckNodes
