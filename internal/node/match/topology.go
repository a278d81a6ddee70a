package match

import (
	"cmp"
	"context"
	"maps"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/openstack-ccm/openstack-ccm/internal/cloud"
	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Topology is where a server runs, as valid label values. One that the cloud
// does not tell is empty.
type Topology struct {
	// Cloud is empty where there has only ever been one.
	Cloud     string
	ProjectID string
	Region    string
	Zone      string
	// HostID is Nova's hostId, or for bare metal the server's own.
	HostID       string
	InstanceType string
	// FlavorID is what older providers used as the instance type.
	FlavorID string
	// HasFlavorName is false if Nova withholds the flavor's name.
	HasFlavorName bool
}

// OwnLabels returns the labels that always follow Nova. It leaves out those that Nova
// has no value for, as for a shelved server, so that they keep the value they have.
func (t Topology) OwnLabels(cfg config.Labels) map[string]string {
	own := map[string]string{
		nodeinfo.CloudLabel:   t.Cloud,
		nodeinfo.HostIDLabel:  t.HostID,
		nodeinfo.ProjectLabel: t.ProjectID,
		nodeinfo.RegionLabel:  t.Region,
		nodeinfo.ZoneLabel:    t.Zone,
	}
	for _, key := range cfg.HostIDKeys {
		own[key] = t.HostID
	}
	maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
	return own
}

// InitialZone returns the zone label that a Node gets as it is initialized.
func (t Topology) InitialZone(node *v1.Node, cfg config.Labels) string {
	if cfg.Zone == config.ZoneKeep {
		return cmp.Or(nodeinfo.Zone(node), t.Zone)
	}
	return t.Zone
}

// TopologyOf derives the labels of a Node's server. If only the flavor cannot be read, it
// returns the rest with the error.
func TopologyOf(ctx context.Context, scope *cloud.Scope, node *v1.Node, server openstack.Server) (Topology, error) {
	location, err := scope.Inventory.Location(ctx)
	if err != nil {
		return Topology{}, err
	}
	flavor, flavorErr := readFlavor(ctx, scope, node, server)
	t := Topology{
		ProjectID: nodeinfo.LabelValue(server.ProjectID),
		Region:    nodeinfo.LabelValue(location.Region),
		Zone:      nodeinfo.LabelValue(server.Zone),
		HostID:    hostIDOf(node, server, flavor, scope.Config.Labels),
	}
	if scope.Config.Cloud.IsOneOfSeveral || node.Labels[nodeinfo.CloudLabel] != "" {
		t.Cloud = nodeinfo.LabelValue(scope.Name)
	}
	if flavorErr != nil {
		return t, flavorErr
	}
	t.FlavorID = nodeinfo.LabelValue(server.FlavorID)
	return t.WithFlavorName(flavor.Name), nil
}

// readFlavor returns a server's flavor, with a second look before an initialized Node's instance
// type is changed. A deleted flavor's ID can be given to another, so only the flavor as the
// server itself has it shows the label to be wrong.
func readFlavor(ctx context.Context, scope *cloud.Scope, node *v1.Node, server openstack.Server) (openstack.Flavor, error) {
	flavor, err := scope.Inventory.Flavor(ctx, server)
	if err != nil || flavor.Name == "" || nodeinfo.IsUninitialized(node) {
		return flavor, err
	}
	current := cmp.Or(node.Labels[v1.LabelInstanceType], node.Labels[v1.LabelInstanceTypeStable])
	if current == "" || current == flavor.Name || current == nodeinfo.LabelValue(server.FlavorID) {
		return flavor, nil
	}
	own, err := scope.Inventory.OwnFlavor(ctx, server)
	if err == nil && own.Name == "" {
		return flavor, nil // This Nova keeps no flavor in the server.
	}
	return own, err
}

// WithFlavorName sets the instance type to a flavor's name. If the name is missing or
// is no valid label value, it uses the flavor's ID, as OCCM does.
func (t Topology) WithFlavorName(name string) Topology {
	t.HasFlavorName = name != ""
	t.InstanceType = name
	if name == "" || len(validation.IsValidLabelValue(name)) > 0 {
		t.InstanceType = t.FlavorID
	}
	return t
}
