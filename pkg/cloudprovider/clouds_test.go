package cloudprovider

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const (
	cloudLabel = "topology.openstack.org/cloud"
	alsoEast   = "regions=east\n"
)

var edgeLogin = simcloud.NamedConf(simcloud.InProcessURL, "edge")

// clouds is a world with two more: east is a region under the default login, and edge has a login of its own.
type clouds struct {
	*world

	east, edge *simcloud.Cloud
}

// acrossClouds runs a scenario that has yet to start the controller. Clouds are asked at once, so it has no trace.
func acrossClouds(t *testing.T, test func(c *clouds)) {
	t.Helper()
	simulateUntraced(t, func(w *world) {
		c := &clouds{world: w, east: w.cloud.AddRegion("east"), edge: w.cloud.AddRegion("edge")}
		w.cloudNames = []string{"edge"}
		c.configureAll("")
		test(c)
	})
}

func (c *clouds) configureAll(lines string) { c.configure(alsoEast + edgeLogin + lines) }

// bootIn gives the server the address 10.0.0.n.
func bootIn(cloud *simcloud.Cloud, name string, n int) simcloud.Server {
	return cloud.Boot(simcloud.Server{Name: name, Ports: []simcloud.Port{{Network: "private", IPs: []string{fmt.Sprint("10.0.0.", n)}}}})
}

// joinIn has a Node initialized for each of some addresses, with the pod CIDR 10.244.n.0/24.
func (c *clouds) joinIn(cloud *simcloud.Cloud, addresses ...int) (servers []simcloud.Server) {
	c.Helper()
	for _, n := range addresses {
		s := bootIn(cloud, fmt.Sprint("node-", n), n)
		c.register(s.Name, cluster.Ready, cluster.SystemUUID(s.ID), cluster.PodCIDRs(fmt.Sprintf("10.244.%d.0/24", n)))
		c.within(2*time.Second, s.Name, cluster.IsInitialized)
		servers = append(servers, s)
	}
	return servers
}

// cloudOutages are the ways in which a cloud with a login of its own can fail. Each returns its cure.
var cloudOutages = map[string]func(*simcloud.Cloud) (cure func()){
	"it hangs": func(cloud *simcloud.Cloud) func() { return cloud.Inject(simcloud.Fault{Hangs: true}) },
	"a proxy answers 404": func(cloud *simcloud.Cloud) func() {
		return cloud.Inject(simcloud.Fault{Status: http.StatusNotFound, Body: simcloud.ProxyPage})
	},
	"it asks for a pause": func(cloud *simcloud.Cloud) func() {
		return cloud.Inject(simcloud.Fault{Status: http.StatusTooManyRequests, Header: http.Header{"Retry-After": {"30"}}})
	},
	"it refuses the password": func(cloud *simcloud.Cloud) func() {
		cloud.Configure(func(s *simcloud.Settings) { s.Password = "changed" })
		cloud.RevokeTokens()
		return func() { cloud.Configure(func(s *simcloud.Settings) { s.Password = simcloud.Password }) }
	},
}

// duringEachOutage runs a scenario for each way in which edge can fail.
func duringEachOutage(t *testing.T, test func(c *clouds, breakEdge func() (cure func()))) {
	t.Helper()
	for name, begin := range cloudOutages {
		t.Run(name, func(t *testing.T) {
			acrossClouds(t, func(c *clouds) { test(c, func() func() { return begin(c.edge) }) })
		})
	}
}

// updatesOf counts the writes to a Node, other than those to its status.
func (w *world) updatesOf(name string) (count int) {
	for _, write := range w.nodeWrites() {
		if write.GetSubresource() == "" && strings.Contains(fmt.Sprint(write), name) {
			count++
		}
	}
	return count
}

func TestANodeIsMatchedInAnyCloudInOneWrite(t *testing.T) {
	for how, identify := range map[string]func(s simcloud.Server, region string) cluster.NodeOption{
		"by name": func(simcloud.Server, string) cluster.NodeOption { return cluster.Ready },
		"by UUID": func(s simcloud.Server, _ string) cluster.NodeOption { return cluster.SystemUUID(s.ID) },
		"by provider ID": func(s simcloud.Server, _ string) cluster.NodeOption {
			return cluster.ProviderID("openstack:///" + s.ID)
		},
		"by regional provider ID": func(s simcloud.Server, region string) cluster.NodeOption {
			return cluster.ProviderID("openstack://" + region + "/" + s.ID)
		},
	} {
		t.Run(how, func(t *testing.T) {
			acrossClouds(t, func(c *clouds) {
				c.start()
				for _, in := range []struct {
					cloud        *simcloud.Cloud
					name, region string
				}{{c.edge, "edge", "edge"}, {c.east, "east", "east"}, {c.cloud, "default", simcloud.Region}} {
					s := bootIn(in.cloud, "node-in-"+in.name, 10)
					c.register(s.Name, identify(s, in.region))
					c.within(time.Second, s.Name, cluster.IsInitialized)
					time.Sleep(time.Minute)
					assert.Subset(c, c.node(s.Name).Labels, map[string]string{cloudLabel: in.name, v1.LabelTopologyRegion: in.region, cluster.HostIDLabel: s.HostID()})
					assert.True(c, strings.HasSuffix(c.node(s.Name).Spec.ProviderID, "/"+s.ID))
					assert.Equal(c, 1, c.updatesOf(s.Name))
				}
			})
		})
	}
}

func TestARegionalProviderIDHasTheNodesOwnRegion(t *testing.T) {
	t.Setenv("OS_CCM_REGIONAL", "true")
	acrossClouds(t, func(c *clouds) {
		c.start()
		s := c.joinIn(c.east, 10)[0]
		assert.Equal(c, "openstack://east/"+s.ID, c.node(s.Name).Spec.ProviderID)
	})
}

func TestANameInTwoCloudsIsRefused(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		inEast := bootIn(c.east, "twin", 10)
		inEdge := bootIn(c.edge, "twin", 11)
		c.register("twin")
		c.start()
		time.Sleep(time.Minute)
		assert.True(c, cluster.IsWaiting(c.node("twin")))
		assert.Regexp(c, inEast.ID+`.*"east".*`+inEdge.ID+`.*"edge"`, c.event("twin", "ServerAmbiguous").Message)

		c.edit("twin", cluster.NodeIP(inEdge.IP()))
		c.within(10*time.Second, "twin", cluster.HasLabel(cloudLabel, "edge"))
	})
}

func TestOneCloudUnderTwoNamesHasNoTwins(t *testing.T) {
	simulateUntraced(t, func(w *world) {
		w.cloudNames = []string{"again"}
		w.configure(strings.Replace(simcloud.CloudConf(simcloud.InProcessURL), "[Global]", `[Global "again"]`, 1))
		w.start()
		w.register(w.boot("a").Name)
		w.within(time.Second, "a", cluster.IsInitialized)
	})
}

func TestACloudThatIsDownFromTheStartHoldsUpOnlyNames(t *testing.T) {
	duringEachOutage(t, func(c *clouds, breakEdge func() func()) {
		cure := breakEdge()
		c.start()
		// More of these wait than the framework has workers.
		for i := range 10 {
			c.register(bootIn(c.east, fmt.Sprint("named-", i), 100+i).Name)
		}
		time.Sleep(time.Second)
		byUUID := bootIn(c.east, "by-uuid", 10)
		c.register(byUUID.Name, cluster.SystemUUID(byUUID.ID))
		c.within(time.Second, byUUID.Name, cluster.IsInitialized)
		byID := bootIn(c.cloud, "by-id", 11)
		c.register(byID.Name, cluster.ProviderID("openstack:///"+byID.ID))
		c.within(time.Second, byID.Name, cluster.IsInitialized)

		time.Sleep(2 * time.Minute)
		assert.True(c, cluster.IsWaiting(c.node("named-0")), "edge may hold its twin")
		assert.Contains(c, c.warnings("named-0"), `"edge"`)
		cure()
		c.within(90*time.Second, "named-0", cluster.HasLabel(cloudLabel, "east"))
	})
}

func TestAKnownNodeIsAskedAboutOnlyInItsOwnCloud(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.start()
		s := c.joinIn(c.east, 10)[0]
		time.Sleep(time.Minute)
		before := len(c.cloud.Requests())
		beforeInEdge := len(c.edge.Requests())

		c.start()
		c.within(15*time.Second, s.Name, onHostOf(c.east.Migrate(s.ID, "compute2", "az1")))
		time.Sleep(2 * refreshPeriod)
		c.east.Delete(s.ID)
		c.edit(s.Name, cluster.NotReady)
		c.within(20*time.Second, s.Name, isDeleted)

		for _, r := range slices.Concat(c.cloud.Requests()[before:], c.edge.Requests()[beforeInEdge:]) {
			assert.NotRegexp(c, s.ID+"|"+s.Name, fmt.Sprint(r))
		}
	})
}

func TestACloudThatFailsLosesNoNodeAndStallsNoOther(t *testing.T) {
	duringEachOutage(t, func(c *clouds, breakEdge func() func()) {
		c.start()
		inEdge := c.joinIn(c.edge, 10, 11, 12, 13, 14, 15)
		inEast := c.joinIn(c.east, 20, 21, 22)
		cure := breakEdge()
		c.loseKubelets(inEdge)
		c.edge.Delete(inEdge[0].ID)

		for _, s := range inEast[:2] {
			time.Sleep(time.Minute)
			c.within(15*time.Second, inEast[2].Name, onHostOf(c.east.Migrate(inEast[2].ID, "host-of-"+s.Name, "az1")))
			c.east.Delete(s.ID)
			c.edit(s.Name, cluster.NotReady)
			c.within(20*time.Second, s.Name, isDeleted)
			c.start()
		}
		time.Sleep(time.Hour)
		for _, s := range inEdge {
			require.NotNil(c, c.node(s.Name))
			assert.Contains(c, c.warnings(s.Name), "NodeDeletionWithheld")
		}
		cure()
		c.within(2*time.Minute, inEdge[0].Name, isDeleted)
	})
}

func TestEachCloudHasItsOwnBreaker(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.start()
		// Edge loses all three, which is under a fifth of the cluster. East loses one of four.
		c.join(20)
		missing := c.joinIn(c.edge, 110, 111, 112)
		purged := c.joinIn(c.east, 120, 121, 122, 123)[0]
		c.halt()
		for _, s := range missing {
			c.edge.Purge(s.ID)
		}
		c.east.Purge(purged.ID)
		c.loseKubelets(append(missing, purged))
		c.start()
		time.Sleep(time.Hour)
		assert.Nil(c, c.node(purged.Name))
		assert.InDelta(c, 3, c.metric("cloudprovider_openstack_node_deletions_withheld", "TooManyMissing"), 0)
	})
}

func TestANodeThatNoCloudShowsIsKept(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.adopt("present")
		gone := bootIn(c.edge, "gone", 20)
		c.register(gone.Name, cluster.Untainted, cluster.NotReady, cluster.ProviderID("openstack:///"+gone.ID))
		c.register("elsewhere", cluster.Untainted, cluster.NotReady, cluster.ProviderID("openstack:///11111111-2222-3333-4444-555555555555"))
		c.edge.Delete(gone.ID)
		c.start()
		c.within(20*time.Second, gone.Name, isDeleted)
		time.Sleep(time.Hour)
		assert.Contains(c, c.warnings("elsewhere"), "none of the clouds shows its server")
		assert.NotNil(c, c.node("elsewhere"))
	})
}

func TestTheOutOfServiceBreakerCountsOneCloudsNodes(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.configureAll(outOfServiceOn)
		c.start()
		c.join(10)
		wholeCloud := c.joinIn(c.edge, 110, 111, 112)
		one := c.joinIn(c.east, 120, 121, 122)[:1]
		for _, s := range wholeCloud {
			c.edge.Stop(s.ID)
		}
		c.east.Stop(one[0].ID)
		c.loseKubelets(slices.Concat(wholeCloud, one))
		time.Sleep(time.Minute)
		assert.Equal(c, 1, c.countOutOfService(one))
		assert.Zero(c, c.countOutOfService(wholeCloud))
	})
}

func TestTheNodesOfARemovedCloudAreLeftAlone(t *testing.T) {
	for name, remains := range map[string]string{"beside another": edgeLogin, "with only the default left": ""} {
		t.Run(name, func(t *testing.T) {
			acrossClouds(t, func(c *clouds) {
				c.start()
				c.join(10)
				s := c.joinIn(c.east, 110)[0]
				c.configure(remains)
				time.Sleep(15 * time.Second)
				assert.Contains(c, c.event(s.Name, "CloudRemoved").Message, `"east"`)

				c.east.Delete(s.ID)
				c.edit(s.Name, cluster.NotReady)
				before := c.node(s.Name)
				calls := len(c.east.Requests())
				time.Sleep(time.Hour)
				if remains == "" {
					c.cloudNames = nil
				}
				c.start()
				time.Sleep(time.Hour)
				assert.Equal(c, before, c.node(s.Name))
				assert.Len(c, c.east.Requests(), calls)

				c.configure(alsoEast + remains)
				c.within(30*time.Second, s.Name, isDeleted)
			})
		})
	}
}

func TestEachCloudReloadsByItself(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		c.start()
		inEdge := c.joinIn(c.edge, 10)[0]
		inEast := c.joinIn(c.east, 11)[0]
		logins := c.cloud.Count("/tokens")
		c.configureAll("password=wrong\n")
		time.Sleep(time.Minute)
		assert.Equal(c, logins, c.cloud.Count("/tokens"), "a cloud whose settings are the same keeps its login")
		assert.InDelta(c, 1, c.metric("cloudprovider_openstack_cloud_reload_rejected", "edge"), 0)
		assert.Zero(c, c.metric("cloudprovider_openstack_cloud_reload_rejected", "east"))

		c.configureAll("password=wrong\n[Labels]\nhost-id-key=" + scsKey)
		c.within(10*time.Second, inEast.Name, cluster.HasLabel(scsKey, inEast.HostID()))
		c.within(15*time.Second, inEdge.Name, onHostOf(c.edge.Migrate(inEdge.ID, "compute2", "az1")))
		assert.NotContains(c, c.node(inEdge.Name).Labels, scsKey, "edge keeps its last good configuration")
		assert.Zero(c, c.metric(reloadMetric, ""))

		c.configureAll("[Labels]\nhost-id-key=" + scsKey)
		time.Sleep(10 * time.Second)
		assert.Contains(c, c.node(inEdge.Name).Labels, scsKey)
		assert.InDelta(c, 1, c.metric(reloadMetric, ""), 0)
	})
}

func TestMetricsTellTheCloudsApart(t *testing.T) {
	acrossClouds(t, func(c *clouds) {
		cloudOutages["it refuses the password"](c.edge)
		c.start()
		c.joinIn(c.east, 10)
		time.Sleep(time.Minute)
		assert.InDelta(c, 1, c.metric("cloudprovider_openstack_credentials_refused", ""), 0)
		assert.InDelta(c, 1, c.metric("cloudprovider_openstack_cloud_credentials_refused", "edge"), 0)
		assert.Zero(c, c.metric("cloudprovider_openstack_cloud_credentials_refused", "east"))
		assert.Positive(c, c.metric("cloudprovider_openstack_cloud_request_errors_total", "edge"))
		assert.Positive(c, c.metric("cloudprovider_openstack_cloud_requests_total", "default"))
		assert.Zero(c, c.metric("cloudprovider_openstack_cloud_request_errors_total", "default"), "not to have the server is no error")
	})
}
