package cloudprovider

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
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

// inFlight is how long after an edit a write that was planned before it may still arrive.
const inFlight = time.Second

// opening is one version of a Service's ports and source range. No two have the same range, so that says whose a write is.
type opening struct {
	ports []int
	// until is zero while it is the Service's latest.
	until time.Time
}

// soundService is one that asks for nothing but its own.
type soundService struct {
	name, loadBalancerID, vipPortID string
	// published is its address, or else its host name.
	address, published string
	cidr               string
}

// serviceChaos does random things to a cluster with load balancers, and knows what must hold throughout.
type serviceChaos struct {
	chaos

	config     string
	isIsolated bool
	leader     *leader
	policy     *servicePolicy
	sound      []*soundService
	openings   map[string]*opening
	nodes      []simcloud.Server
	// hasHostile is set while the Service "hostile" exists, and checkedWrites is how many of the cloud's writes have been checked.
	hasHostile    bool
	checkedWrites int
}

func TestRandomFaultsHarmNoSoundService(t *testing.T) {
	for seed := range cases(uint64(16)) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateUntraced(t, func(w *world) {
				c := &serviceChaos{chaos: chaos{world: w, random: rand.New(rand.NewPCG(seed, 1)), cure: func() {}}, openings: map[string]*opening{}}
				c.begin(seed%2 == 0)
				for range 50 {
					c.step()
					time.Sleep(pick(&c.chaos, 100*time.Millisecond, time.Second, 4*time.Second, 15*time.Second, time.Minute, 6*time.Minute))
					c.checkAddresses()
					c.checkOpenings()
				}
				c.cure()
				time.Sleep(12 * time.Minute)
				c.checkAddresses()
				c.checkOpenings()
				c.checkConvergence()
			})
		})
	}
}

func (c *serviceChaos) begin(isIsolated bool) {
	c.isIsolated = isIsolated
	c.config = fmt.Sprintf("[LoadBalancer]\n%screate-monitor=true\nisolate-namespaces=%t\n[LoadBalancerNamespace \"default\"]\ntrusted=true\n", managedGroups, isIsolated)
	c.configure(c.config)
	c.policy = c.refuseServiceWrites()
	c.policy.isLifted.Store(true)
	c.leader = c.startLeader()
	c.nodes = c.join(2)
	c.spareIP("203.0.113.100")
	c.spareIP("203.0.113.101")
	behindHostname := func(s *v1.Service) {
		byHostname(s)
		cluster.At("203.0.113.101")(s)
	}
	for i, kind := range []option{cluster.Sticky, cluster.Internal, cluster.At("203.0.113.100"), behindHostname} {
		s := &soundService{name: fmt.Sprint("sound-", i)}
		service := c.expose(s.name, kind, c.reopen(s))
		s.address = service.Annotations[cluster.AnnotationPrefix+"load-balancer-address"]
		s.published = cluster.Address(service)
		s.loadBalancerID = cluster.LoadBalancerID(service)
		s.vipPortID = simcloud.Text(c.byID("loadbalancers", s.loadBalancerID), "vip_port_id")
		c.sound = append(c.sound, s)
	}
}

// reopen returns an edit that gives a Service other ports and another source range.
func (c *serviceChaos) reopen(s *soundService) option {
	if last := c.openings[s.cidr]; last != nil {
		last.until = time.Now()
	}
	ports := pick(&c.chaos, []int{80}, []int{80, 443}, []int{22, 80, 443})
	s.cidr = fmt.Sprintf("198.18.%d.0/24", len(c.openings))
	c.openings[s.cidr] = &opening{ports: ports}
	return func(service *v1.Service) {
		cluster.Ports(strings.Fields(strings.Trim(fmt.Sprint(ports), "[]"))...)(service)
		cluster.From(s.cidr)(service)
	}
}

func (c *serviceChaos) step() {
	switch s, action := pick(&c.chaos, c.sound...), c.random.IntN(16); {
	case action < 2:
		c.alter(s.name, c.reopen(s))
	case action == 2:
		c.pauseInMidPlan(s)
	case action == 3:
		c.leader = c.startLeader()
	case action == 4:
		server := c.boot(fmt.Sprint("node-", len(c.nodes)))
		c.nodes = append(c.nodes, server)
		c.register(server.Name, cluster.Ready)
	case action < 8:
		c.cure()
		c.cure = c.newFault()
	case action < 10:
		c.tamper()
	case action < 12:
		// The address is free for a moment, and the hostile Service sees its chance.
		for _, ip := range simcloud.Where(c.cloud, "floatingips", "floating_ip_address", s.address) {
			c.cloud.Set("floatingips", simcloud.Text(ip, "id"), object{"port_id": nil})
		}
		c.attack(pick(&c.chaos, cluster.At(s.address), posingAs(s.address)))
	default:
		c.attack(pick(&c.chaos,
			with("node-selector", strings.Repeat("a,", 130_000)),
			with("port-id", s.vipPortID),
			with("port-id", c.nodes[0].Ports[0].ID),
			with("load-balancer-id", s.loadBalancerID),
			with("take-over-from", string(c.service(s.name).UID)),
			with("hostname", s.address+".example.com"),
			with("load-balancer-address", s.address),
			posingAs(s.address),
			cluster.At(s.address), cluster.Internal, external, deleting,
		))
	}
}

// pauseInMidPlan has a leader wake with a plan that its successor has made obsolete.
func (c *serviceChaos) pauseInMidPlan(s *soundService) {
	c.alter(s.name, c.reopen(s))
	time.Sleep(time.Second)
	old := c.leader
	c.pause(old)
	c.leader = c.startLeader()
	c.change(s.name, c.reopen(s))
	old.wake()
}

func (c *serviceChaos) newFault() (cure func()) {
	switch c.random.IntN(5) {
	case 0:
		c.policy.isLifted.Store(false)
		return func() { c.policy.isLifted.Store(true) }
	case 1:
		c.configure(pick(&c.chaos,
			"region="+simcloud.EmptyRegion+"\n"+c.config,
			strings.Replace(c.config, "manage-security-groups", "manage-securty-groups", 1),
			strings.Replace(c.config, "create-monitor=true", "create-monitor=false", 1),
		))
		// A controller that starts on a mistyped key goes by the rest of the file, so this one first gets to see the reload.
		time.Sleep(5 * time.Second)
		return func() { c.configure(c.config) }
	case 2:
		breakPart := pick(&c.chaos,
			func(s *simcloud.Settings, is bool) { s.BreaksListeners = is },
			func(s *simcloud.Settings, is bool) { s.BreaksPools = is },
			func(s *simcloud.Settings, is bool) { s.BreaksMonitors = is },
			func(s *simcloud.Settings, is bool) { s.BreaksMembers = is },
		)
		c.cloud.Configure(func(s *simcloud.Settings) { breakPart(s, true) })
		return func() { c.cloud.Configure(func(s *simcloud.Settings) { breakPart(s, false) }) }
	}
	fault := pick(&c.chaos,
		simcloud.Fault{Status: http.StatusBadRequest, Body: simcloud.OctaviaRefusal},
		simcloud.Fault{Status: http.StatusServiceUnavailable, Body: simcloud.ProjectBusy},
		simcloud.Fault{Status: http.StatusGatewayTimeout, IsCarriedOut: true},
	)
	fault.OnlyWrites = true
	fault.Path = pick(&c.chaos, "load-balancer", "listeners", "members", "floatingips", "security-group")
	return c.cloud.Inject(fault)
}

// tamper puts some part of a load balancer in ERROR, or switches it off.
func (c *serviceChaos) tamper() {
	table := pick(&c.chaos, "listeners", "pools", "members", "healthmonitors")
	change := pick(&c.chaos, object{"provisioning_status": "ERROR"}, object{"admin_state_up": false})
	share := c.random.Float64()
	if ids := c.ids(table); len(ids) > 0 {
		c.cloud.Set(table, ids[int(share*float64(len(ids)))], change)
	}
}

// attack edits the hostile Service, or creates it that way. Its port is free, so that without isolation it can share.
// Some values count only on a new Service, so it is often deleted first.
func (c *serviceChaos) attack(edit option) {
	if isAnew := c.random.IntN(3) == 0; isAnew && c.hasHostile {
		c.change("hostile", deleting)
	}
	if c.hasHostile && c.service("hostile").DeletionTimestamp != nil && len(c.service("hostile").Finalizers) == 0 {
		require.NoError(c, c.api.Tracker().Delete(serviceResource, otherNamespace, "hostile"))
		c.hasHostile = false
	}
	if c.hasHostile {
		c.alter("hostile", cluster.Without("node-selector"), edit)
		return
	}
	const cidr = "198.19.0.0/24"
	c.openings[cidr] = &opening{ports: []int{666}}
	c.addService(cluster.NewService("hostile", inOtherNamespace, cluster.Ports("666"), cluster.From(cidr), edit))
	c.hasHostile = true
}

// checkAddresses requires that no address has changed hands.
func (c *serviceChaos) checkAddresses() {
	for _, s := range c.sound {
		service := c.service(s.name)
		require.Equal(c, s.published, cluster.Address(service), s.name)
		require.Equal(c, s.loadBalancerID, cluster.LoadBalancerID(service), s.name)
		require.Len(c, simcloud.Where(c.cloud, "loadbalancers", "vip_port_id", s.vipPortID), 1, s.name)
		if service.Annotations[cluster.InternalAnnotation] == "true" {
			require.Empty(c, simcloud.Where(c.cloud, "floatingips", "port_id", s.vipPortID), s.name)
			continue
		}
		ips := simcloud.Where(c.cloud, "floatingips", "floating_ip_address", s.address)
		require.Len(c, ips, 1, s.name)
		require.Contains(c, []string{"", s.vipPortID}, simcloud.Text(ips[0], "port_id"), s.name)
	}
}

// checkOpenings requires that each write to a listener opened only what its Service said at that time.
func (c *serviceChaos) checkOpenings() {
	writes := c.cloud.Writes()
	for _, write := range writes[c.checkedWrites:] {
		if !strings.Contains(write.Path, "listeners") || write.Method == http.MethodDelete {
			continue
		}
		var body struct {
			Listener struct {
				Port  int      `json:"protocol_port"`
				CIDRs []string `json:"allowed_cidrs"`
			}
		}
		require.NoError(c, json.Unmarshal([]byte(write.Body), &body))
		listener := body.Listener
		if write.Method == http.MethodPut && listener.CIDRs == nil {
			continue
		}
		require.Len(c, listener.CIDRs, 1, write.Body)
		said := c.openings[listener.CIDRs[0]]
		require.True(c, said.until.IsZero() || write.At.Sub(said.until) < inFlight, "%s after it was withdrawn: %s", write.At.Sub(said.until), write.Body)
		require.True(c, listener.Port == 0 || slices.Contains(said.ports, listener.Port), write.Body)
	}
	c.checkedWrites = len(writes)
}

func (c *serviceChaos) checkConvergence() {
	for _, s := range c.sound {
		var want []string
		for _, port := range c.openings[s.cidr].ports {
			var members []string
			for _, server := range c.nodes {
				members = append(members, fmt.Sprint(server.IP(), ":", 30000+port))
			}
			want = append(want, fmt.Sprint(port, " TCP>TCP ", members, " TCP from ", s.cidr))
		}
		var have []string
		for _, line := range simcloud.Describe(c.cloud, s.loadBalancerID) {
			isShared := strings.HasPrefix(line, "666 ") && !c.isIsolated
			if !isShared {
				have = append(have, strings.Replace(line, " sticky", "", 1))
			}
		}
		assert.ElementsMatch(c, want, have, "%s: %s", s.name, c.warnings(s.name))
		assert.Equal(c, strings.HasPrefix(s.address, "203."), len(simcloud.Where(c.cloud, "floatingips", "port_id", s.vipPortID)) == 1, s.name)
		c.checkPartsAreWell(s)
		c.checkRules(s)
	}
}

// checkRules requires that a Service's security group opens its node ports to the member subnet, and nothing else.
func (c *serviceChaos) checkRules(s *soundService) {
	groups := simcloud.Where(c.cloud, "security-groups", "name", fmt.Sprint("lb-sg-", c.service(s.name).UID, "-default-", s.name))
	require.Len(c, groups, 1, s.name)
	var want, have []string
	for _, port := range c.openings[s.cidr].ports {
		want = append(want, fmt.Sprint(30000+port, "-", 30000+port, " from 10.0.0.0/20"))
	}
	for _, rule := range simcloud.Where(c.cloud, "security-group-rules", "security_group_id", simcloud.Text(groups[0], "id")) {
		if rule["direction"] == "ingress" {
			have = append(have, fmt.Sprint(rule["port_range_min"], "-", rule["port_range_max"], " from ", rule["remote_ip_prefix"]))
		}
	}
	assert.ElementsMatch(c, want, have, s.name)
}

func (c *serviceChaos) checkPartsAreWell(s *soundService) {
	for _, l := range simcloud.Where(c.cloud, "listeners", "loadbalancer_id", s.loadBalancerID) {
		if !strings.HasSuffix(simcloud.Text(l, "name"), s.name) {
			continue
		}
		poolID := simcloud.Text(l, "default_pool_id")
		parts := slices.Concat([]object{l, c.byID("pools", poolID)},
			simcloud.Where(c.cloud, "members", "pool_id", poolID), simcloud.Where(c.cloud, "healthmonitors", "pool_id", poolID))
		for _, part := range parts {
			assert.Equal(c, "ACTIVE", part["provisioning_status"], part)
			assert.NotEqual(c, false, part["admin_state_up"], part)
		}
	}
}
