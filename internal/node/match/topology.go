package match

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"strings"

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
	ProjectID    string
	Region       string
	Zone         string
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

// WasSeenIn reports whether a Node's labels say that its server was seen at a location.
func WasSeenIn(node *v1.Node, location openstack.Location) bool {
	return location.Region != "" &&
		node.Labels[nodeinfo.ProjectLabel] == labelValue(location.ProjectID) &&
		node.Labels[nodeinfo.RegionLabel] == labelValue(location.Region)
}

// TopologyOf derives a server's labels. If only the flavor cannot be read, it
// returns the rest with the error.
func TopologyOf(ctx context.Context, scope *cloud.Scope, server openstack.Server) (Topology, error) {
	location, err := scope.Inventory.Location(ctx)
	if err != nil {
		return Topology{}, err
	}
	t := Topology{
		ProjectID: labelValue(server.ProjectID),
		Region:    labelValue(location.Region),
		Zone:      labelValue(server.Zone),
		HostID:    labelValue(server.HostID),
	}
	name, err := scope.Inventory.FlavorName(ctx, server)
	if err != nil {
		return t, err
	}
	t.FlavorID = labelValue(server.FlavorID)
	return t.WithFlavorName(name), nil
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

var notInLabels = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// labelValue cleans a name as OCCM and the Cinder CSI driver do, wherever that
// gives a valid label. A name with nothing left, such as one in Chinese, becomes
// a digest, so that different zones stay different.
func labelValue(name string) string {
	const edges = "-_."
	value := strings.Trim(notInLabels.ReplaceAllString(name, "-"), edges)
	value = strings.TrimRight(value[:min(len(value), validation.LabelValueMaxLength)], edges)
	if value == "" && name != "" {
		digest := sha256.Sum256([]byte(name))
		return fmt.Sprintf("x-%x", digest[:6])
	}
	return value
}
