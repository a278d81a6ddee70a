//go:build lab

package contract

import (
	"testing"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/flavors"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/test/lab"
)

func TestLab(t *testing.T) {
	verify(t, &realCloud{Lab: lab.Connect(t), t: t}, lab.Name("contract"))
}

// Only a lab with a data plane has the provider.
func TestOVNOnTheDataPlane(t *testing.T) {
	c := &realCloud{Lab: lab.Connect(t), t: t}
	verifyOVN(t, logInAsDemo(t, c), c.networks())
}

type realCloud struct {
	*lab.Lab

	t     *testing.T
	wired lab.Wired
}

func (c *realCloud) account() (authURL, password, appCredID string) {
	return c.AuthURL, lab.Password, lab.Setting(c.t, "APPCRED_ID")
}

func (c *realCloud) networks() networks {
	return networks{lab.Setting(c.t, "SUBNET_V4_ID"), lab.Setting(c.t, "PUBLIC_NETWORK_ID"), lab.Setting(c.t, "ROUTER_ID")}
}

func (c *realCloud) boot(name string) string { return c.Boot(servers.CreateOpts{Name: name})[0].ID }

func (c *realCloud) bootWired(name string) string {
	c.wired = c.BootWired(name)
	return c.wired.ID
}

func (c *realCloud) bootWithDeletedFlavor(name, flavorName string) string {
	return c.BootWithDeletedFlavor(name, flavorName).ID
}

func (c *realCloud) addBareMetalFlavor(name string) string {
	return c.AddFlavor(name, flavors.ExtraSpecsOpts{"resources:CUSTOM_GOLD": "1", "resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"})
}

func (c *realCloud) rebuild(id string) {
	require.NoError(c.t, servers.Rebuild(c.t.Context(), c.Nova, id, servers.RebuildOpts{ImageRef: lab.Setting(c.t, "IMAGE_ID")}).Err)
	c.Await(id, "ACTIVE")
}

func (c *realCloud) stop(id string) {
	c.Stop(id)
}

func (c *realCloud) addFloatingIP(string)    { c.AddFloatingIP(c.wired) }
func (c *realCloud) migrate(id, host string) { c.Run("migrate", id, host) }
func (c *realCloud) shelve(id string)        { c.Shelve(id) }
func (c *realCloud) remove(id string)        { c.Delete(id) }
func (c *realCloud) cellDown() func()        { return c.CellDown() }
