package cloudprovider

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// machine is the truth about one Node's server.
type machine struct {
	simcloud.Server

	isDeleted, wasEverOff bool
}

// chaos does random things to a world, and knows what should come of them.
type chaos struct {
	*world

	random   *rand.Rand
	machines []*machine
	// cure ends the current fault.
	cure func()
	// settings are the lines of cloud.conf that no fault changes.
	settings string
}

func TestRandomChangesFaultsAndRestarts(t *testing.T) {
	for seed := range cases(uint64(25)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				c := &chaos{world: w, random: rand.New(rand.NewPCG(seed, 0)), cure: func() {}}
				w.cloud.Configure(func(s *simcloud.Settings) {
					s.PageSize = 7
					s.ClockSkew = time.Duration(c.random.IntN(7200)-3600) * time.Second
				})
				w.start()
				for range 8 {
					c.add()
				}
				for range 60 {
					c.step()
					// Mostly moments apart, and now and then longer than the grace period.
					time.Sleep(pick(c, 100*time.Millisecond, 100*time.Millisecond, time.Second, 4*time.Second, 15*time.Second, 15*time.Second, time.Minute, 7*time.Minute))
					c.checkSafety()
				}
				c.cure()
				// Changes that a down cell hid come out at the next refresh.
				time.Sleep(refreshPeriod + 2*time.Minute)
				c.checkSafety()
				c.checkConvergence()
			})
		})
	}
}

func pick[T any](c *chaos, options ...T) T { return options[c.random.IntN(len(options))] }

func (c *chaos) add() {
	s := c.cloud.Boot(simcloud.Server{Name: fmt.Sprint("node-", len(c.machines)), Cell: pick(c, "cell1", "cell2")})
	c.machines = append(c.machines, &machine{Server: s})
	c.register(s.Name, pick(c, cluster.SystemUUID(s.ID), cluster.ProviderID("openstack:///"+s.ID), cluster.NodeIP(s.IP())))
}

func (c *chaos) step() {
	switch m, action := pick(c, c.machines...), c.random.IntN(14); {
	case action == 0:
		c.add()
	case action == 1:
		c.start()
	case action <= 4:
		c.cure()
		c.cure = c.newFault()
	case m.isDeleted:
	case action <= 6:
		c.edit(m.Name, pick(c, cluster.NotReady, cluster.NotReady, cluster.Ready))
	case action == 7:
		c.edit(m.Name, pick(c, withoutLabel(cluster.HostIDLabel), cluster.Label(cluster.HostIDLabel, "by-hand")))
	case action <= 10:
		host := c.random.IntN(4)
		c.cloud.Update(m.ID, func(s *simcloud.Server) { s.Flavor = pick(c, simcloud.Small, simcloud.Large) })
		m.Server = c.cloud.Migrate(m.ID, fmt.Sprint("compute", host), fmt.Sprint("az", host/2))
	case action == 11:
		m.wasEverOff = true
		c.cloud.Stop(m.ID)
		c.edit(m.Name, cluster.NotReady)
	default:
		m.isDeleted = true
		c.edit(m.Name, cluster.NotReady)
		c.cloud.Delete(m.ID)
	}
}

func (c *chaos) newFault() (cure func()) {
	switch c.random.IntN(6) {
	case 0:
		return func() {}
	case 1:
		c.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = pick(c, "cell1", "cell2") })
		return func() { c.cloud.Configure(func(s *simcloud.Settings) { s.DownCell = "" }) }
	case 2:
		c.configure(pick(c, otherProject, "region="+simcloud.EmptyRegion, "password=wrong") + "\n" + c.settings)
		return func() { c.configure(c.settings) }
	}
	c.cloud.RevokeTokens()
	fault := pick(c,
		simcloud.Fault{Status: http.StatusNotFound, Body: simcloud.ProxyPage},
		simcloud.Fault{Status: http.StatusNotFound, Body: simcloud.KeystoneNotFound},
		simcloud.Fault{Status: http.StatusInternalServerError},
		simcloud.Fault{Status: http.StatusTooManyRequests},
		simcloud.Fault{Status: http.StatusOK, Body: "{}"},
		simcloud.Fault{Hangs: true},
		simcloud.Fault{Truncates: true},
	)
	fault.Path = pick(c, "", "/identity", "/compute", "/compute", "/servers/detail", "/network")
	fault.Times = pick(c, 0, 0, 4)
	return c.cloud.Inject(fault)
}

func (c *chaos) checkSafety() {
	for _, m := range c.machines {
		node := c.node(m.Name)
		if node == nil {
			require.True(c, m.isDeleted, "the Node of live server %s was deleted", m.Name)
			continue
		}
		require.Contains(c, []string{"", "openstack:///" + m.ID}, node.Spec.ProviderID)
		require.True(c, m.wasEverOff || !cluster.IsShutDown(node), "%s was tainted", m.Name)
	}
}

func (c *chaos) checkConvergence() {
	for _, m := range c.machines {
		node := c.node(m.Name)
		if m.isDeleted {
			// A server that went before its Node could be matched leaves no proof.
			assert.True(c, node == nil || node.Spec.ProviderID == "", "%s stays: %v", m.Name, c.events(m.Name, withheld))
			continue
		}
		assert.True(c, cluster.IsInitialized(node), m.Name)
		assert.Subset(c, node.Labels, map[string]string{
			cluster.HostIDLabel: m.HostID(), v1.LabelTopologyZone: m.Zone, v1.LabelInstanceTypeStable: m.Flavor.Name,
		}, m.Name)
	}
}
