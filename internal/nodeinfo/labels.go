package nodeinfo

import (
	"cmp"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
)

// Our own labels. Nodes keep them across releases.
const (
	// HostIDLabel holds Nova's hostId: a digest of the project and the hypervisor.
	HostIDLabel = config.OwnLabelPrefix + "host-id"
	// ProjectLabel and RegionLabel record where the server was seen. Nova answers 404
	// for any server of another project or region, so a 404 suggests a deletion only
	// if it comes from this project and region.
	ProjectLabel = config.OwnLabelPrefix + "project-id"
	RegionLabel  = config.OwnLabelPrefix + "nova-region"
	// ZoneLabel is the zone last seen in Nova. If the standard zone label equals it,
	// we wrote that label and may change it. Otherwise someone chose it.
	ZoneLabel = config.OwnLabelPrefix + "nova-zone"
)

// Zone returns a Node's standard zone label. The framework copies the deprecated
// label over the current one, so the deprecated one counts if both are there.
func Zone(node *v1.Node) string {
	return cmp.Or(node.Labels[v1.LabelFailureDomainBetaZone], node.Labels[v1.LabelTopologyZone])
}
