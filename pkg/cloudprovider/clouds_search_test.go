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

// These are about finding the cloud of a Service whose annotations do not say.

func withoutRecord(s *v1.Service) { delete(s.Annotations, locationAnnotation) }

// That is how OCCM leaves a Service, where each region has had its own.
func TestAServiceWithNoRecordIsFoundInItsCloud(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		before := c.expose("web", with("cloud", "edge"))
		c.halt()
		c.alter("web", cluster.Without("cloud"), withoutRecord)
		cure := c.edge.Inject(simcloud.Fault{Status: http.StatusServiceUnavailable})
		c.start()
		time.Sleep(10 * time.Minute)
		assert.Contains(c, c.warnings("web"), "may have a load balancer in another cloud")

		cure()
		time.Sleep(10 * time.Minute)
		assert.Equal(c, [3]int{0, 0, 1}, c.loadBalancers())
		assert.Equal(c, before.Status.LoadBalancer, c.service("web").Status.LoadBalancer)
		assert.Equal(c, before.Annotations[locationAnnotation], c.service("web").Annotations[locationAnnotation])
	})
}

func TestACloudThatIsNotServedMayStillHaveTheLoadBalancer(t *testing.T) {
	for name, spoil := range map[string]func(c *clouds){
		"load balancers are off there": func(c *clouds) { c.configureAll("[LoadBalancer \"edge\"]\nenabled=false") },
		"its catalog has lost Octavia": func(c *clouds) {
			c.edge.Configure(func(s *simcloud.Settings) { s.Services = []string{"compute", "network"} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			serveAcrossClouds(t, func(c *clouds) {
				before := c.expose("web", with("cloud", "edge"))
				c.halt()
				c.alter("web", cluster.Without("cloud"), withoutRecord)
				spoil(c)
				writes := c.writes()
				c.start()
				assert.Equal(c, before.Status.LoadBalancer, c.settled("web").Status.LoadBalancer)
				assert.Equal(c, writes, c.writes())
			})
		})
	}
}

func TestACloudWithNoOctaviaHoldsUpNoSearchOnceItIsTurnedOff(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.halt()
		c.edge.Configure(func(s *simcloud.Settings) { s.Services = []string{"compute", "network"} })
		c.configureAll("[LoadBalancer \"edge\"]\nenabled=false")
		c.start()
		assert.NotEmpty(c, cluster.Address(c.expose("web", with("load-balancer-id", "11111111-2222-3333-4444-555555555555"))))
	})
}

func TestAServiceJoinsTheLoadBalancerThatItNamesInAnyCloud(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		owner := c.expose("web", with("cloud", "edge"))
		sharer := c.expose("mail", with("load-balancer-id", cluster.LoadBalancerID(owner)), cluster.Ports("25"))
		assert.Equal(c, cluster.LoadBalancerID(owner), cluster.LoadBalancerID(sharer))
		assert.Equal(c, cluster.Address(owner), cluster.Address(sharer))
		assert.Equal(c, [3]int{0, 0, 1}, c.loadBalancers())
	})
}

// That is what kubectl replace does.
func TestAServiceThatLosesAllAtOnceIsReleasedInItsOwnCloud(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.expose("web", with("cloud", "east"))
		c.change("web", clusterIP, func(s *v1.Service) {
			s.Annotations = nil
			s.Finalizers = nil
		})
		c.assertNothingLeftAnywhere()
	})
}

func TestAServiceWithNoLoadBalancerYetWaitsForNoOtherCloud(t *testing.T) {
	duringEachOutage(t, func(c *clouds, breakEdge func() func()) {
		c.startWithANodeInEach()
		c.east.Configure(func(s *simcloud.Settings) { s.Quotas = map[string]int{"loadbalancers": 0} })
		require.NotEmpty(c, c.expose("web", with("cloud", "east")).Finalizers)
		require.Zero(c, c.loadBalancers())
		c.halt()
		c.east.Configure(func(s *simcloud.Settings) { s.Quotas = nil })
		breakEdge()
		c.start()
		assert.NotEmpty(c, cluster.Address(c.settled("web")))
	})
}

func TestALeftoverDoesNotReplaceTheLoadBalancerOfARemovedCloud(t *testing.T) {
	serveAcrossClouds(t, func(c *clouds) {
		c.expose("web")
		// The operator moves it by hand, and leaves the old load balancer where it is.
		c.halt()
		c.alter("web", with("cloud", "east"), withoutRecord, cluster.Without("load-balancer-id"), cluster.Without("load-balancer-address"), func(s *v1.Service) {
			s.Finalizers = nil
			s.Status = v1.ServiceStatus{}
		})
		c.start()
		before := c.settled("web")
		require.Equal(c, [3]int{1, 1, 0}, c.loadBalancers())

		c.configure(edgeLogin)
		assert.Equal(c, withoutConditions(before), withoutConditions(c.settled("web")))
		assert.Contains(c, c.warnings("web"), "CloudRemoved")
	})
}
