package match

import (
	"crypto/sha256"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// hostIDOf returns the value of a Node's host label. Nova's hostId names a nova-compute service,
// which is one hypervisor or else all of Ironic's machines. So bare metal gets an ID of its own.
func hostIDOf(node *v1.Node, server openstack.Server, flavor openstack.Flavor, cfg config.Labels) string {
	perMachine := bareMetalHostID(server)
	switch {
	case flavor.Kind == openstack.BareMetal:
		return perMachine
	case slices.Contains(cfg.BareMetalFlavors, flavor.Name), slices.Contains(cfg.BareMetalFlavors, server.FlavorID):
		return perMachine
	case flavor.Kind == openstack.UnknownFlavorKind && node.Labels[nodeinfo.HostIDLabel] == perMachine:
		return perMachine // A flavor that cannot be read now does not undo what it showed before.
	default:
		return nodeinfo.LabelValue(server.HostID)
	}
}

// bareMetalHostID has the form of a hostId: 56 hexadecimal digits. Nodes keep it across releases.
func bareMetalHostID(server openstack.Server) string {
	return fmt.Sprintf("%x", sha256.Sum224([]byte("bare-metal:"+server.ID)))
}
