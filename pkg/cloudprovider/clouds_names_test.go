package cloudprovider

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// These are about a name that passes from one cloud to another, and a cloud with two names.

func TestAnotherRegionBecomesTheDefaultAtARestart(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		before := c.expose("web")
		c.expose("in-east", with("cloud", "east"))
		writes := c.writes()
		c.configure("region=east\nregions=" + simcloud.Region + "\n" + edgeLogin)
		time.Sleep(time.Minute)
		assert.Zero(c, c.metric(reloadMetric, ""))

		c.alter("web", with("cloud", simcloud.Region))
		c.start()
		time.Sleep(time.Minute)
		assert.Equal(c, simcloud.Region, c.node("node-10").Labels[cloudLabel])
		assert.Equal(c, "default", c.node("node-20").Labels[cloudLabel])
		assert.Equal(c, before.Status.LoadBalancer, c.service("web").Status.LoadBalancer)
		assert.Equal(c, writes, c.writes())
		assert.Empty(c, c.warnings("web")+c.warnings("in-east")+c.warnings("node-10")+c.warnings("node-20"))
		c.withdraw("web", "in-east")
		c.assertNothingLeftAnywhere()
	})
}

func TestTheFormerDefaultCloudCanBeRemoved(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.expose("web")
		c.expose("in-east", with("cloud", "east"))
		writes := c.writes()
		c.halt()
		c.configure("region=east\n" + edgeLogin)
		c.start()
		time.Sleep(6 * time.Minute)
		assert.Equal(c, writes, c.writes(), "its Node does not join the new default cloud's pools")
		for _, name := range []string{"web", "node-10"} {
			assert.Contains(c, c.event(name, "CloudRemoved").Message, simcloud.Region)
		}
		assert.Empty(c, c.warnings("in-east")+c.warnings("node-20"))
	})
}

func TestTheNodesOfACloudWithTwoNamesAllGetTheFirst(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.cloudNames = []string{"again"}
		w.configure(strings.Replace(simcloud.CloudConf(simcloud.InProcessURL), "[Global]", `[Global "again"]`, 1))
		w.start()
		for i := range 12 {
			s := w.boot(fmt.Sprint("node-", i))
			w.register(s.Name, cluster.SystemUUID(s.ID))
			w.within(time.Second, s.Name, cluster.IsInitialized)
		}
		time.Sleep(time.Minute)
		for _, node := range w.allNodes() {
			assert.Equal(w, "default", node.Labels[cloudLabel])
		}
	})
}

func TestRemediesNameTheCloud(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.edge.Configure(func(s *simcloud.Settings) { s.Services = []string{"compute", "network"} })
		c.start()
		c.joinIn(c.east, 20)
		c.expose("plain")
		c.expose("in-edge", with("cloud", "edge"))
		assert.Regexp(c, `LoadBalancerNoMembers: .*is in the cloud "default".*member-clouds`, c.warnings("plain"))
		assert.Contains(c, c.warnings("in-edge"), `enabled = false under [LoadBalancer "edge"]`)
	})
}
