package resolve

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

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// Our own labels. Nodes keep them across releases.
const (
	// HostIDLabel holds Nova's hostId: a digest of the project and the hypervisor.
	HostIDLabel = config.OwnLabelPrefix + "host-id"
	// ProjectLabel and RegionLabel record where the server was seen. Nova denies
	// knowing a server of any other project or region, so only here is that news.
	ProjectLabel = config.OwnLabelPrefix + "project-id"
	RegionLabel  = config.OwnLabelPrefix + "nova-region"
	// ZoneLabel is the zone last seen in Nova. It tells a zone label that we
	// wrote, and may move, from one that someone chose.
	ZoneLabel = config.OwnLabelPrefix + "nova-zone"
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
	// IsFlavorNamed is false if Nova withholds the flavor's name.
	IsFlavorNamed bool
}

// OwnLabels returns the labels that always follow Nova. An empty answer, as
// for a shelved server, is left out and so blanks nothing.
func (t Topology) OwnLabels(cfg config.Labels) map[string]string {
	own := map[string]string{HostIDLabel: t.HostID, ProjectLabel: t.ProjectID, RegionLabel: t.Region, ZoneLabel: t.Zone}
	for _, key := range cfg.HostIDKeys {
		own[key] = t.HostID
	}
	maps.DeleteFunc(own, func(_, value string) bool { return value == "" })
	return own
}

// InitialZone returns the zone label that a Node gets as it is initialized.
func (t Topology) InitialZone(node *v1.Node, cfg config.Labels) string {
	if cfg.Zone == config.ZoneKeep {
		return cmp.Or(ZoneOf(node), t.Zone)
	}
	return t.Zone
}

// IsRecordedIn reports whether a Node's labels say that its server was seen at a location.
func IsRecordedIn(node *v1.Node, location openstack.Location) bool {
	return location.Region != "" &&
		node.Labels[ProjectLabel] == labelValue(location.ProjectID) && node.Labels[RegionLabel] == labelValue(location.Region)
}

// ZoneOf returns a Node's zone label. The framework copies the deprecated label
// over the current one, so that one counts if both are there.
func ZoneOf(node *v1.Node) string {
	return cmp.Or(node.Labels[v1.LabelFailureDomainBetaZone], node.Labels[v1.LabelTopologyZone])
}

// Topology derives a server's labels. If only the flavor cannot be read, it
// returns the rest with the error.
func (r *Resolver) Topology(ctx context.Context, server openstack.Server) (Topology, error) {
	location, err := r.Inventory.Location(ctx)
	if err != nil {
		return Topology{}, err
	}
	t := Topology{
		ProjectID: labelValue(server.ProjectID),
		Region:    labelValue(location.Region),
		Zone:      labelValue(server.Zone),
		HostID:    labelValue(server.HostID),
	}
	name, err := r.Inventory.FlavorName(ctx, server)
	if err != nil {
		return t, err
	}
	t.FlavorID = labelValue(server.FlavorID)
	return t.WithFlavorName(name), nil
}

// WithFlavorName sets the instance type. As in OCCM, a name is never altered: the ID stands in for it.
func (t Topology) WithFlavorName(name string) Topology {
	if t.InstanceType, t.IsFlavorNamed = name, name != ""; name == "" || len(validation.IsValidLabelValue(name)) > 0 {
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
