package match

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/internal/config"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

func TestHostID(t *testing.T) {
	const (
		novas = "shared"
		// own is spelt out, since Nodes keep it across releases.
		own = "66647693dad766a0170d84a21bc450370aeaea0c50e1a3ee12680319"
	)
	server := openstack.Server{ID: "7d1c5f0e-0000-4000-8000-000000000001", HostID: novas, FlavorID: "42"}
	of := func(kind openstack.FlavorKind) openstack.Flavor { return openstack.Flavor{Name: "gold", Kind: kind} }
	for name, c := range map[string]struct {
		flavor             openstack.Flavor
		named, label, want string
	}{
		"a virtual machine":                       {of(openstack.VirtualMachine), "silver", "", novas},
		"bare metal":                              {of(openstack.BareMetal), "silver", novas, own},
		"hidden extra specs":                      {of(openstack.UnknownFlavorKind), "silver", novas, novas},
		"named in the configuration":              {of(openstack.UnknownFlavorKind), "gold", novas, own},
		"named by its ID":                         {openstack.Flavor{}, "42", novas, own},
		"named, whatever the extra specs say":     {of(openstack.VirtualMachine), "gold", "", own},
		"bare metal whose flavor is now unread":   {openstack.Flavor{}, "silver", own, own},
		"a virtual machine that was named before": {of(openstack.VirtualMachine), "silver", own, novas},
	} {
		node := cluster.NewNode("a", cluster.Label(cluster.HostIDLabel, c.label))
		assert.Equal(t, c.want, hostIDOf(node, server, c.flavor, config.Labels{BareMetalFlavors: []string{c.named}}), name)
	}
}
