package contract

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func TestSimulator(t *testing.T) {
	sim := simcloud.New()
	sim.Configure(func(s *simcloud.Settings) { s.CreateTime = 2 * time.Second })
	server := httptest.NewServer(sim)
	defer server.Close()
	c := simulator{sim, server.URL}
	verify(t, c, "contract")
	t.Run("ovn", func(t *testing.T) { verifyOVN(t, logInAsDemo(t, c), c.networks()) })
}

type simulator struct {
	*simcloud.Cloud

	url string
}

func (s simulator) account() (authURL, password, appCredID string) {
	return s.url + "/identity/v3", simcloud.Password, simcloud.AppCredID
}

func (simulator) networks() networks {
	return networks{simcloud.SubnetV4ID, simcloud.PublicNetworkID, simcloud.RouterID}
}

func (s simulator) boot(name string) string { return s.Boot(simcloud.Server{Name: name}).ID }

func (s simulator) bootWired(name string) string {
	return s.Boot(simcloud.Server{Name: name, Ports: []simcloud.Port{
		{Network: "private", IPs: []string{"10.0.0.5", "2001:db8::5"}, Subports: []simcloud.Port{{Network: "vlan", IPs: []string{"10.2.0.5"}}}},
		{Network: "a-net", IPs: []string{"10.1.0.5"}},
	}}).ID
}

func (s simulator) bootWithDeletedFlavor(name, flavorName string) string {
	return s.Boot(simcloud.Server{Name: name, Flavor: simcloud.Flavor{ID: "gone", Name: flavorName, ExtraSpecs: "team=db"}}).ID
}

func (simulator) addBareMetalFlavor(string) string { return simcloud.Metal.ID }

func (s simulator) addFloatingIP(id string) {
	s.Rewire(id, func(ports []simcloud.Port) []simcloud.Port { ports[0].FloatingIP = "203.0.113.9"; return ports })
}

func (s simulator) migrate(id, host string) {
	s.Migrate(id, host, map[string]string{"compute3": "az2", "compute4": "az3"}[host])
}

func (s simulator) rebuild(id string) { s.Evacuate(id, "compute2") }
func (s simulator) stop(id string)    { s.Stop(id) }
func (s simulator) shelve(id string)  { s.Shelve(id) }
func (s simulator) remove(id string)  { s.Delete(id) }

func (s simulator) cellDown() func() {
	s.Configure(func(s *simcloud.Settings) { s.DownCell = "cell1" })
	return func() { s.Configure(func(s *simcloud.Settings) { s.DownCell = "" }) }
}
