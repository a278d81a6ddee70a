package cloudprovider

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

// serveAcrossClouds starts a controller with a Node at 10.0.0.10 in the default cloud, .20 in east and .30 in edge.
func serveAcrossClouds(t *testing.T, test func(c *clouds)) {
	t.Helper()
	acrossClouds(t, func(c *clouds) {
		c.startWithANodeInEach()
		test(c)
	})
}

func (c *clouds) startWithANodeInEach() {
	c.start()
	c.joinIn(c.cloud, 10)
	c.joinIn(c.east, 20)
	c.joinIn(c.edge, 30)
}

// membersIn returns the addresses of all the members in a cloud.
func membersIn(cloud *simcloud.Cloud) (addresses []string) {
	for _, member := range cloud.List("members") {
		addresses = append(addresses, simcloud.Text(member, "address"))
	}
	return addresses
}

// loadBalancers counts those of the default cloud, east and edge.
func (c *clouds) loadBalancers() [3]int {
	return [3]int{len(c.cloud.List("loadbalancers")), len(c.east.List("loadbalancers")), len(c.edge.List("loadbalancers"))}
}

func (c *clouds) assertNothingLeftAnywhere() {
	c.Helper()
	for _, cloud := range []*simcloud.Cloud{c.cloud, c.east, c.edge} {
		assert.Empty(c, simcloud.Leftovers(cloud))
	}
}

func (c *clouds) writes() int {
	return len(c.cloud.Writes()) + len(c.east.Writes()) + len(c.edge.Writes())
}

func TestAServiceIsInOneCloudWithThatCloudsNodes(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.configureAll("[LoadBalancer]\n" + managedGroups + "[LoadBalancer \"edge\"]\ninternal-lb=true")
		time.Sleep(10 * time.Second)
		c.expose("plain")
		c.expose("in-east", with("cloud", "east"))
		c.expose("in-edge", with("cloud", "edge"))
		assert.Equal(c, []string{"10.0.0.10"}, membersIn(c.cloud))
		assert.Equal(c, []string{"10.0.0.20"}, membersIn(c.east))
		assert.Equal(c, []string{"10.0.0.30"}, membersIn(c.edge))
		assert.Len(c, c.east.List("floatingips"), 1)
		assert.Empty(c, c.edge.List("floatingips"))
		assert.Empty(c, c.warnings("plain")+c.warnings("in-east")+c.warnings("in-edge"))

		writes := c.writes()
		c.change("plain", with("cloud", simcloud.Region))
		c.start()
		time.Sleep(6 * time.Minute)
		assert.Equal(c, writes, c.writes())
		assert.Empty(c, c.warnings("plain"), "the default cloud answers to its region too")

		c.withdraw("plain", "in-east", "in-edge")
		c.assertNothingLeftAnywhere()
	})
}

func TestAServiceCanAskForTheNodesOfOtherClouds(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.expose("web", with("cloud", "east"), with("member-clouds", "default"))
		assert.ElementsMatch(c, []string{"10.0.0.10", "10.0.0.20"}, membersIn(c.east))
		c.change("web", with("member-clouds", "*"))
		assert.ElementsMatch(c, []string{"10.0.0.10", "10.0.0.20", "10.0.0.30"}, membersIn(c.east))
		c.change("web", cluster.Without("member-clouds"))
		assert.Equal(c, []string{"10.0.0.20"}, membersIn(c.east))
		assert.Empty(c, c.warnings("web"))

		c.change("web", with("member-clouds", "egde"))
		assert.Contains(c, c.warnings("web"), `has "egde", and the clouds are ["default" "east" "edge"]`)
	})
}

func TestAnUnknownCloudMakesNothing(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		assert.Empty(c, c.expose("web", with("cloud", "egde")).Finalizers)
		assert.Contains(c, c.warnings("web"), `is "egde", and the clouds are ["default" "east" "edge"]`)
		assert.Zero(c, c.writes())
		assert.NotEmpty(c, cluster.Address(c.change("web", with("cloud", "edge"))))
		assert.Equal(c, [3]int{0, 0, 1}, c.loadBalancers())
	})
}

func TestAPublishedServiceStaysInItsCloud(t *testing.T) {
	for name, change := range map[string]option{
		"another cloud":    with("cloud", "edge"),
		"no annotation":    cluster.Without("cloud"),
		"an unknown cloud": with("cloud", "egde"),
	} {
		t.Run(name, func(t *testing.T) {
			serveAcrossClouds(t, func(c *clouds) {
				before := c.expose("web", with("cloud", "east"))
				c.halt()
				c.alter("web", change)
				c.start()
				c.joinIn(c.east, 21)
				assert.Equal(c, before.Status.LoadBalancer, c.settled("web").Status.LoadBalancer)
				assert.Contains(c, c.warnings("web"), `LoadBalancerCloudNotChanged`)
				assert.Equal(c, [3]int{0, 1, 0}, c.loadBalancers())
				assert.ElementsMatch(c, []string{"10.0.0.20", "10.0.0.21"}, membersIn(c.east), "it is still served")
				c.withdraw("web")
				c.assertNothingLeftAnywhere()
			})
		})
	}
}

func TestAServiceMovesByWayOfClusterIP(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.expose("web")
		c.change("web", clusterIP, with("cloud", "edge"))
		c.assertNothingLeftAnywhere()
		moved := c.change("web", func(s *v1.Service) { s.Spec.Type = v1.ServiceTypeLoadBalancer })
		assert.NotEmpty(c, cluster.Address(moved))
		assert.Equal(c, [3]int{0, 0, 1}, c.loadBalancers())
	})
}

func TestAServiceWithNoAddressYetMovesAndLeavesNothing(t *testing.T) {
	for name, isRestarted := range map[string]bool{"while the controller runs": false, "while it is down": true} {
		t.Run(name, func(t *testing.T) {
			serveAcrossClouds(t, func(c *clouds) {
				c.east.Inject(simcloud.Fault{Path: "/floatingips", Method: http.MethodPost, Status: http.StatusServiceUnavailable})
				require.Empty(c, cluster.Address(c.expose("web", with("cloud", "east"))))
				require.Equal(c, [3]int{0, 1, 0}, c.loadBalancers())
				if isRestarted {
					c.halt()
				}
				c.alter("web", with("cloud", "edge"))
				if isRestarted {
					c.start()
				}
				assert.NotEmpty(c, cluster.Address(c.settled("web")))
				assert.Empty(c, simcloud.Leftovers(c.east))
				assert.Equal(c, []string{"10.0.0.30"}, membersIn(c.edge))
			})
		})
	}
}

func TestTheAnnotationCanChangeAtAnyMomentOfACreation(t *testing.T) {
	for after := time.Duration(0); after < 16*time.Second; after += 700 * time.Millisecond {
		for _, isKilled := range []bool{false, true} {
			serveAcrossClouds(t, func(c *clouds) {
				c.addService(cluster.NewService("web", with("cloud", "east")))
				time.Sleep(after)
				if isKilled {
					c.start()
				}
				published := cluster.Address(c.service("web"))
				settled := c.change("web", with("cloud", "edge"))
				require.NotEmpty(c, cluster.Address(settled), "after %s: %s", after, c.warnings("web"))
				require.Contains(c, [][3]int{{0, 1, 0}, {0, 0, 1}}, c.loadBalancers(), "after %s", after)
				if published != "" {
					require.Equal(c, [3]int{0, 1, 0}, c.loadBalancers(), "after %s", after)
				}
				c.withdraw("web")
				c.assertNothingLeftAnywhere()
			})
		}
	}
}

func TestTheServicesOfARemovedCloudAreLeftAlone(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		before := c.expose("web", with("cloud", "east"))
		c.expose("wide", with("member-clouds", "*"))
		writes := c.writes()
		c.configure(edgeLogin)
		assert.Equal(c, withoutConditions(before), withoutConditions(c.settled("web")))
		assert.Contains(c, c.warnings("web"), "CloudRemoved")

		c.alter("web", cluster.Without("cloud"))
		c.start()
		assert.Equal(c, before.Status.LoadBalancer, c.settled("web").Status.LoadBalancer)
		assert.NotEmpty(c, c.change("web", deleting).Finalizers)
		assert.Equal(c, writes, c.writes())

		c.configureAll("")
		assert.Empty(c, c.settled("web").Finalizers)
		assert.Empty(c, simcloud.Leftovers(c.east))
	})
}

func TestACloudThatFailsDelaysNoOthersService(t *testing.T) {
	duringEachOutage(t, func(c *clouds, breakEdge func() func()) {
		c.concurrentServiceSyncs = 2
		c.startWithANodeInEach()
		published := c.expose("old", with("cloud", "edge"))
		cure := breakEdge()
		for _, name := range []string{"a", "b", "c"} {
			c.addService(cluster.NewService(name, with("cloud", "edge")))
		}
		c.start()
		time.Sleep(20 * time.Second) // By now those have all the slots that they can get.
		c.addService(cluster.NewService("web", with("cloud", "east")))
		time.Sleep(16 * time.Second)
		assert.NotEmpty(c, cluster.Address(c.service("web")))

		time.Sleep(10 * time.Minute)
		assert.Equal(c, published.Status.LoadBalancer, c.service("old").Status.LoadBalancer)
		assert.Contains(c, c.warnings("a"), `"edge"`)
		cure()
		time.Sleep(10 * time.Minute)
		assert.Equal(c, [3]int{0, 1, 4}, c.loadBalancers())
	})
}

func TestASecondCloudChangesNoLoadBalancer(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.cloudNames = nil
		c.configure("")
		c.start()
		s := c.joinIn(c.cloud, 10)[0]
		before := c.expose("web")
		assert.NotContains(c, c.node(s.Name).Labels, cloudLabel)
		assert.NotContains(c, before.Annotations[locationAnnotation], "cloud")
		writes := c.writes()

		for _, lines := range []string{alsoEast, ""} {
			c.configure(lines)
			time.Sleep(6 * time.Minute)
			assert.Equal(c, "default", c.node(s.Name).Labels[cloudLabel])
			assert.Equal(c, before.Status.LoadBalancer, c.service("web").Status.LoadBalancer)
			assert.Equal(c, writes, c.writes())
			assert.Empty(c, c.warnings("web")+c.warnings(s.Name))
		}
	})
}

func TestLoadBalancersCanBeOffInOneCloud(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.configureAll("[LoadBalancer]\nenabled=false\n[LoadBalancer \"east\"]\nenabled=true\n")
		c.startWithANodeInEach()
		assert.Empty(c, c.expose("plain").Finalizers)
		assert.Empty(c, c.events("plain", ""), "something else may serve it")
		c.expose("in-east", with("cloud", "east"))
		c.expose("in-edge", with("cloud", "edge"))
		assert.Contains(c, c.warnings("in-edge"), `turned off in the Service's cloud "edge"`)
		assert.Equal(c, [3]int{0, 1, 0}, c.loadBalancers())
	})
}
