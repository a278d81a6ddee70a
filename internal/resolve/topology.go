package resolve

import (
	"context"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// HostIDLabel holds Nova's hostId: a digest of the project and the hypervisor.
const HostIDLabel = "topology.openstack.org/host-id"

// Topology is where a server runs, as valid label values. One that the cloud
// does not tell is empty.
type Topology struct {
	Region       string
	Zone         string
	HostID       string
	InstanceType string
}

// Topology derives a server's labels.
func (r *Resolver) Topology(ctx context.Context, server openstack.Server) (Topology, error) {
	location, err := r.Inventory.Location(ctx)
	if err != nil {
		return Topology{}, err
	}
	flavorName, err := r.Inventory.FlavorName(ctx, server)
	if err != nil {
		return Topology{}, err
	}
	t := Topology{
		Region:       labelValue(location.Region),
		Zone:         labelValue(server.Zone),
		HostID:       labelValue(server.HostID),
		InstanceType: flavorName,
	}
	// As in OCCM, a flavor's name is never altered: its ID stands in for it.
	if flavorName == "" || len(validation.IsValidLabelValue(flavorName)) > 0 {
		t.InstanceType = labelValue(server.FlavorID)
	}
	return t, nil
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
