package nodeinfo

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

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
	// CloudLabel is the name of the Node's cloud. It is written only where there are several.
	CloudLabel = config.OwnLabelPrefix + "cloud"
	// ZoneLabel is the zone last seen in Nova. If the standard zone label equals it,
	// we wrote that label and may change it. Otherwise someone chose it.
	ZoneLabel = config.OwnLabelPrefix + "nova-zone"
)

// Zone returns a Node's standard zone label. The framework copies the deprecated
// label over the current one, so the deprecated one counts if both are there.
func Zone(node *v1.Node) string {
	return cmp.Or(node.Labels[v1.LabelFailureDomainBetaZone], node.Labels[v1.LabelTopologyZone])
}

// WasSeenIn reports whether a Node's labels say that its server was seen in a project and a region.
func WasSeenIn(node *v1.Node, projectID, region string) bool {
	return region != "" && node.Labels[ProjectLabel] == LabelValue(projectID) && node.Labels[RegionLabel] == LabelValue(region)
}

var notInLabels = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

// LabelValue cleans a name as OCCM and the Cinder CSI driver do, wherever that
// gives a valid label. A name with nothing left, such as one in Chinese, becomes
// a digest, so that different zones stay different.
func LabelValue(name string) string {
	const edges = "-_."
	value := strings.Trim(notInLabels.ReplaceAllString(name, "-"), edges)
	value = strings.TrimRight(value[:min(len(value), validation.LabelValueMaxLength)], edges)
	if value == "" && name != "" {
		digest := sha256.Sum256([]byte(name))
		return fmt.Sprintf("x-%x", digest[:6])
	}
	return value
}
