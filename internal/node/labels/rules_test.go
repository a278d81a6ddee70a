package labels

import (
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/node/match"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

type labelSet = map[string]string

const (
	zone         = v1.LabelTopologyZone
	betaZone     = v1.LabelFailureDomainBetaZone
	region       = v1.LabelTopologyRegion
	betaRegion   = v1.LabelFailureDomainBetaRegion
	flavor       = v1.LabelInstanceTypeStable
	betaFlavor   = v1.LabelInstanceType
	lastSeenZone = nodeinfo.ZoneLabel
)

func nodeWith(labels labelSet) *v1.Node {
	return &v1.Node{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(labels)}}
}

// written returns the labels that diff would write. It checks that diff leaves the
// Node alone, and that there is nothing more to write afterwards.
func written(t *testing.T, labels labelSet, topology match.Topology, cfg config.Labels) (_ labelSet, isZoneWrong bool) {
	t.Helper()
	node := nodeWith(labels)
	changes, isZoneWrong := diff(node, topology, cfg)
	assert.Equal(t, labels, node.Labels, "diff changed its input")

	result := labelSet{}
	for _, change := range changes {
		assert.Equal(t, labels[change.key], change.from)
		result[change.key] = change.to
	}
	Plan{changes: changes}.Apply(node)
	again, _ := diff(node, topology, cfg)
	assert.Empty(t, again, "a second plan has changes")
	return result, isZoneWrong
}

func TestWhichLabelsAreWritten(t *testing.T) {
	full := match.Topology{ProjectID: "p", Region: "r", Zone: "az1", HostID: "h", InstanceType: "small", FlavorID: "1", HasFlavorName: true}
	allOfFull := labelSet{
		nodeinfo.HostIDLabel: "h", nodeinfo.ProjectLabel: "p", nodeinfo.RegionLabel: "r", lastSeenZone: "az1",
		zone: "az1", betaZone: "az1", region: "r", betaRegion: "r", flavor: "small", betaFlavor: "small",
	}
	large := match.Topology{InstanceType: "large", FlavorID: "2", HasFlavorName: true}
	for _, c := range []struct {
		name       string
		labels     labelSet
		topology   match.Topology
		hostIDKeys []string
		want       labelSet
	}{
		{name: "a bare Node gets all", topology: full, want: allOfFull},
		{name: "true labels need no write", labels: allOfFull, topology: full, want: labelSet{}},
		{name: "no label is removed when Nova has no value", labels: allOfFull, want: labelSet{}},
		{
			name:   "the host follows the server, under every key",
			labels: labelSet{nodeinfo.HostIDLabel: "old", "example.com/host": "old"}, topology: match.Topology{HostID: "h"}, hostIDKeys: []string{"example.com/host"},
			want: labelSet{nodeinfo.HostIDLabel: "h", "example.com/host": "h"},
		},
		{
			name:   "the standard region is never changed",
			labels: labelSet{region: "mine", nodeinfo.RegionLabel: "old"}, topology: match.Topology{Region: "r"},
			want: labelSet{nodeinfo.RegionLabel: "r"},
		},
		{
			name:   "a beta label changes in the same write",
			labels: labelSet{flavor: "small", betaFlavor: "small"}, topology: large,
			want: labelSet{flavor: "large", betaFlavor: "large"},
		},
		{
			name:   "no beta label is added beside a current one",
			labels: labelSet{flavor: "small"}, topology: large,
			want: labelSet{flavor: "large"},
		},
		{
			name:   "the beta label wins, as it does in the framework",
			labels: labelSet{region: "edited", betaRegion: "mine"},
			want:   labelSet{region: "mine"},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, isZoneWrong := written(t, c.labels, c.topology, config.Labels{HostIDKeys: c.hostIDKeys, Zone: config.ZoneFollow})
			assert.Equal(t, c.want, got)
			assert.False(t, isZoneWrong)
		})
	}
}

func TestTheZoneLabelChangesOnlyAsThePolicyAllows(t *testing.T) {
	ours := labelSet{zone: "az1", lastSeenZone: "az1"}
	byHand := labelSet{zone: "rack7", lastSeenZone: "az1"}
	inherited := labelSet{zone: "az1"}
	for _, c := range []struct {
		name     string
		policy   config.ZonePolicy
		labels   labelSet
		novaZone string
		// want is empty if the label is to be kept.
		want        string
		isZoneWrong bool
	}{
		{"follow adds a missing one", config.ZoneFollow, nil, "az2", "az2", false},
		{"follow moves our own", config.ZoneFollow, ours, "az2", "az2", false},
		{"follow keeps one set by hand", config.ZoneFollow, byHand, "az2", "", true},
		{"follow keeps an earlier provider's", config.ZoneFollow, inherited, "az2", "", true},
		{"always overwrites one set by hand", config.ZoneAlways, byHand, "az2", "az2", false},
		{"always keeps it while Nova has no zone", config.ZoneAlways, byHand, "", "", false},
		{"keep adds a missing one", config.ZoneKeep, nil, "az2", "az2", false},
		{"keep keeps our own", config.ZoneKeep, ours, "az2", "", true},
		{"keep has no complaint about a true one", config.ZoneKeep, ours, "az1", "", false},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, isZoneWrong := written(t, c.labels, match.Topology{Zone: c.novaZone}, config.Labels{Zone: c.policy})
			assert.Equal(t, c.want, got[zone])
			assert.Equal(t, c.isZoneWrong, isZoneWrong)
		})
	}
}

func TestTheInstanceTypeChangesOnlyWhenItIsShownToBeWrong(t *testing.T) {
	named := match.Topology{FlavorID: "2"}.WithFlavorName("large")
	nameless := match.Topology{FlavorID: "2"}.WithFlavorName("")
	for _, c := range []struct {
		name, current string
		topology      match.Topology
		want          string
	}{
		{"a missing one gets the name", "", named, "large"},
		{"a missing one gets the ID for want of a name", "", nameless, "2"},
		{"a resize is followed", "small", named, "large"},
		{"the flavor's ID is true too", "2", named, "2"},
		{"it may be the name that Nova withholds", "small", nameless, "small"},
		{"the flavor cannot be read", "small", match.Topology{}, "small"},
	} {
		t.Run(c.name, func(t *testing.T) {
			assert.Equal(t, c.want, wantedInstanceType(nodeWith(labelSet{flavor: c.current}), c.topology))
		})
	}
}
