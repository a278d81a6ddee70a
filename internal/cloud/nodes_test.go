package cloud

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/inventory"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestWhichCloudsAreAskedAboutANode(t *testing.T) {
	const id = "11111111-2222-3333-4444-555555555555"
	type options = []cluster.NodeOption
	initialized := func(more ...cluster.NodeOption) options {
		return append(options{cluster.Untainted, cluster.ProviderID("openstack:///" + id)}, more...)
	}
	named := func(name string) cluster.NodeOption { return cluster.Label(nodeinfo.CloudLabel, name) }
	project := cluster.Label(nodeinfo.ProjectLabel, simcloud.ProjectID)
	region := func(name string) cluster.NodeOption { return cluster.Label(nodeinfo.RegionLabel, name) }
	all := []string{"default", "east", "west"}

	for name, c := range map[string]struct {
		node                     options
		isLoggedIn, hasWestShown bool
		want                     []string
	}{
		"a new Node may be anywhere":                 {want: all},
		"so may one with a plain provider ID":        {node: initialized(), isLoggedIn: true, want: all},
		"a kubelet's labels are not believed":        {node: options{named("east"), project, region("east")}, isLoggedIn: true, want: all},
		"a regional provider ID names its cloud":     {node: options{cluster.ProviderID("openstack://east/" + id)}, want: []string{"east"}},
		"the label needs no login":                   {node: initialized(named("east")), want: []string{"east"}},
		"the cloud that has shown the server wins":   {node: initialized(named("east"), project, region("east")), isLoggedIn: true, hasWestShown: true, want: []string{"west"}},
		"the labels of the last release are enough":  {node: initialized(project, region("east")), isLoggedIn: true, want: []string{"east"}},
		"before a login they narrow the search":      {node: initialized(project, region("east")), want: []string{"east"}},
		"a cloud can be renamed":                     {node: initialized(named("old"), project, region("east")), isLoggedIn: true, want: []string{"east"}},
		"no cloud is asked about a removed one's":    {node: initialized(named("north"), project, region("north")), isLoggedIn: true},
		"another provider's is the default cloud's":  {node: options{cluster.ProviderID("aws:///i-1")}, want: []string{"default"}},
		"so is one in a region that is not served":   {node: options{cluster.ProviderID("openstack://north/" + id)}, want: []string{"default"}},
		"and one that is unmanaged, and is not seen": {node: options{cluster.Label("metal", "")}, want: []string{"default"}},
	} {
		t.Run(name, func(t *testing.T) {
			watch(t, "regions=east,west\n[Nodes]\nunmanaged-selector=metal", func(f *fixture) {
				f.cloud.AddRegion("east")
				f.cloud.AddRegion("west").Boot(simcloud.Server{ID: id, Name: "a"})
				for _, scope := range f.set.All() {
					if c.isLoggedIn {
						require.NoError(f, scope.Client.Check(f.Context()))
					}
				}
				if c.hasWestShown {
					_, err := f.set.Named("west").Inventory.Server(f.Context(), id, "a", inventory.Current())
					require.NoError(f, err)
				}
				var asked []string
				for _, scope := range f.set.ForNode(cluster.NewNode("a", c.node...)) {
					asked = append(asked, scope.Name)
				}
				assert.Equal(f, c.want, asked)
			})
		})
	}
}

func TestANodeThatMayBeNoServerCountsAsTheDefaultClouds(t *testing.T) {
	watch(t, "regions=east", func(f *fixture) {
		node := cluster.NewNode("a", cluster.Untainted)
		assert.Equal(f, f.set.Default(), f.set.OfNode(node))
		assert.Len(f, f.set.ForNode(node), 2, "it is still looked for in all")
		assert.Nil(f, f.set.OfNode(cluster.NewNode("a")))
	})
}
