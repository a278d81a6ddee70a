package cloudprovider

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	routedInEast = "[Route \"east\"]\nrouter-id=" + simcloud.RouterID + "\n"
	routedInEdge = "[Route \"edge\"]\nrouter-id=" + simcloud.RouterID + "\n"
)

func routesIn(cloud *simcloud.Cloud) []string { return simcloud.Routes(cloud.List("routers")[0]) }

func (c *clouds) startRouting(lines string) {
	c.clusterCIDR = "10.244.0.0/16"
	c.configureAll(lines)
	c.start()
}

func TestRoutesGoToEachCloudsOwnRouter(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.startRouting(routed + routedInEast)
		gateway := c.joinIn(c.cloud, 10)[0]
		inEast := c.joinIn(c.east, 20)[0]
		inEdge := c.joinIn(c.edge, 30)[0]
		c.within(2*period, gateway.Name, cluster.IsRouted)
		c.within(2*period, inEast.Name, cluster.IsRouted)
		// The operator's own ways to the other clouds.
		c.addRoute("10.244.20.0/24", gateway.IP())
		c.addRoute("10.244.30.0/24", inEdge.IP()) // As on a network that spans the clouds.
		c.start()
		time.Sleep(time.Minute)

		assert.Equal(c, []string{"10.244.10.0/24 via 10.0.0.10", "10.244.20.0/24 via 10.0.0.10", "10.244.30.0/24 via 10.0.0.30"}, routesIn(c.cloud))
		assert.Equal(c, []string{"10.244.20.0/24 via 10.0.0.20"}, routesIn(c.east))
		assert.Empty(c, c.edge.Writes(), "router-id is not inherited")
		assert.Len(c, c.node(inEdge.Name).Status.Conditions, 1, "nothing is known of its network")
		assert.Empty(c, c.warnings(inEdge.Name))

		c.deleteNode(inEast.Name)
		time.Sleep(2 * period)
		assert.Empty(c, routesIn(c.east))
	})
}

func TestARouterThatFailsStallsNoOther(t *testing.T) {
	duringEachOutage(t, func(c *clouds, breakEdge func() func()) {
		c.startRouting(routedInEast + routedInEdge)
		old := c.joinIn(c.edge, 30, 31)
		c.within(2*period, old[1].Name, cluster.IsRouted)
		cure := breakEdge()
		c.deleteNode(old[1].Name)

		for n := range 3 {
			c.within(period+5*time.Second, c.joinIn(c.east, 20+n)[0].Name, cluster.IsRouted)
			time.Sleep(time.Minute)
			assert.True(c, cluster.IsRouted(c.node(old[0].Name)))
			c.start()
		}
		cure()
		time.Sleep(3 * time.Minute)
		assert.Equal(c, []string{"10.244.30.0/24 via 10.0.0.30"}, routesIn(c.edge))
		c.within(2*period, c.joinIn(c.edge, 32)[0].Name, cluster.IsRouted)
	})
}

func TestTheRoutesOfARemovedCloudStay(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.startRouting(routed + routedInEast)
		inEast := c.joinIn(c.east, 20)[0]
		c.within(2*period, inEast.Name, cluster.IsRouted)
		c.configure(edgeLogin + routed)
		for n := range 2 {
			time.Sleep(time.Minute)
			c.within(2*period, c.joinIn(c.cloud, 10+n)[0].Name, cluster.IsRouted)
			assert.Equal(c, []string{"10.244.20.0/24 via 10.0.0.20"}, routesIn(c.east))
			assert.True(c, cluster.IsRouted(c.node(inEast.Name)))
			c.start()
		}
	})
}
