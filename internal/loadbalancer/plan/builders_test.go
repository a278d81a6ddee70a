package plan

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/monitors"
	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/pools"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/groups"
	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/security/rules"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// The tests are about the Service shop/web in the cluster prod. The other Service is
// shop/api. Tags are spelled out, since load balancers that exist have them.
const (
	ownName     = "kube_service_prod_shop_web"
	ownTag      = "openstack-ccm_service_web-uid"
	ownerTag    = "openstack-ccm_owner_web-uid"
	clusterTag  = "openstack-ccm_cluster_prod-id"
	inTreeName  = "awebuid"
	stagingName = "kube_service_staging_shop_web"

	otherName     = "kube_service_prod_shop_api"
	otherTag      = "openstack-ccm_service_api-uid"
	otherOwnerTag = "openstack-ccm_owner_api-uid"

	formerTag      = "openstack-ccm_service_former-uid"
	formerOwnerTag = "openstack-ccm_owner_former-uid"

	ownIPDescription = "Floating IP for Kubernetes external service shop/web from cluster prod"
	vip              = "10.0.0.200"
	ownAddress       = "203.0.113.1"
	otherAddress     = "203.0.113.2"
)

var serviceCreatedAt = time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC)

// fixture is a Service, and a cloud in memory. A test starts from served, bare or
// sharing, and changes what its case is about.
type fixture struct {
	request model.Request
	spec    model.Spec

	version model.APIVersion
	// lb is nil once it has been deleted.
	lb        *model.LoadBalancer
	listeners []*listeners.Listener
	// pools hold their own members and monitors.
	pools  []*pools.Pool
	ips    []*model.FloatingIP
	groups []*groups.SecGroup
	ports  []*model.NeutronPort

	// These are what the engine finds out for the planner.
	isPublished bool
	source      model.FloatingIPSource
	refused     model.RefusedIP
	others      []model.OtherService

	lastID int
}

// bare returns a Service with port 80 and Nodes 1 and 2, on a load balancer of its own that has nothing in it.
func bare() *fixture {
	f := &fixture{
		request: newRequest(),
		version: 28,
		lb:      loadBalancer(ownName, ownName, ownTag, ownerTag, clusterTag, ownership.Created),
		ports:   []*model.NeutronPort{nodePort(1), nodePort(2), nodePort(3)},
		source:  model.FloatingIPSource{NetworkID: "external", SubnetIDs: []string{""}},
	}
	f.want(tcp(80))
	return f
}

// served returns bare with a listener, a pool and a floating IP. Nothing is left to do.
func served() *fixture {
	f := bare()
	f.addListener(80, ownName, ownTag)
	f.ips = []*model.FloatingIP{ownIP()}
	return f
}

// sharing returns served on the other Service's load balancer, where that has port 443.
func sharing() *fixture {
	f := served()
	f.share()
	return f
}

func (f *fixture) share() {
	f.request.LoadBalancerID = "lb"
	f.lb = loadBalancer(otherName, otherName, otherTag, otherOwnerTag, ownName, ownTag)
	f.addListener(443, otherName, otherTag)
	f.ips[0].Tags = []string{otherTag}
}

// pointAt gives the Service the annotation for an empty load balancer, which has someone's floating IP.
func (f *fixture) pointAt(lb *model.LoadBalancer) {
	f.request.LoadBalancerID = lb.ID
	f.lb = lb
	f.listeners = nil
	f.pools = nil
	f.ips = []*model.FloatingIP{foreignIP(lb.VipPortID)}
}

// addSharer puts the other Service on port 443 of the load balancer.
func (f *fixture) addSharer() {
	f.lb.Tags = append(f.lb.Tags, otherName, otherTag)
	f.addListener(443, otherName, otherTag)
}

// leftByOCCM takes our tags off what served has, and gives it OCCM's under a name.
func (f *fixture) leftByOCCM(name string) {
	f.request.LoadBalancerID = "lb"
	f.isPublished = true
	f.lb = loadBalancer(name, name)
	f.listeners[0].Tags = []string{name}
	f.pools[0].Tags = nil
	f.ips[0].Tags = []string{}
}

// withoutOctaviaTags moves what served has to Octavia 2.4.
func (f *fixture) withoutOctaviaTags() {
	f.version = 4
	f.lb.Tags = nil
	f.lb.Description = "My shop " + ownerTag
	for _, l := range f.listeners {
		l.Tags = nil
	}
	for _, pool := range f.pools {
		pool.Tags = nil
	}
}

func newRequest() model.Request {
	return model.Request{
		Owner:             model.Owner{Namespace: "shop", Name: "web", UID: "web-uid", ClusterName: "prod", ClusterID: "prod-id"},
		CreatedAt:         serviceCreatedAt,
		Ports:             []model.Port{tcp(80).Port},
		Families:          []model.Family{model.IPv4},
		MaxSharedServices: 2,
		CascadeDelete:     true,
	}
}

// want sets the Service's ports.
func (f *fixture) want(wanted ...model.Listener) {
	f.request.Ports = nil
	for i := range wanted {
		wanted[i].Index = i
		f.request.Ports = append(f.request.Ports, wanted[i].Port)
	}
	f.spec.Listeners = wanted
}

// wantedListener and wantedPool are those of the Service's first port.
func (f *fixture) wantedListener() *model.Listener { return &f.spec.Listeners[0] }
func (f *fixture) wantedPool() *model.Pool         { return &f.spec.Listeners[0].Pool }

// wantNodes sets the members of every pool, and of the security group.
func (f *fixture) wantNodes(numbers ...int) {
	for i := range f.spec.Listeners {
		f.spec.Listeners[i].Pool.Membership = nodes(numbers...)
	}
	if f.spec.SecurityGroup.IsManaged {
		f.spec.SecurityGroup.Membership = nodes(numbers...)
	}
}

func (f *fixture) wantIP(address string) { f.request.LoadBalancerIP = netip.MustParseAddr(address) }

// wantGroup turns on manage-security-groups.
func (f *fixture) wantGroup() {
	f.spec.SecurityGroup = model.SecurityGroup{IsManaged: true, Rules: []model.Rule{allow(30080, "10.0.0.0/24")}, Membership: nodes(1, 2)}
}

// tcp returns a port that leads to port 30000+number of Nodes 1 and 2.
func tcp(number int) model.Listener {
	return model.Listener{
		Port:            model.Port{Number: number, Transport: model.TCP, NodePort: 30000 + number},
		Protocol:        listeners.ProtocolTCP,
		ConnectionLimit: -1,
		Pool: model.Pool{
			Protocol:   pools.ProtocolTCP,
			Method:     pools.LBMethodRoundRobin,
			Membership: nodes(1, 2),
			SubnetID:   "subnet",
			MemberPort: 30000 + number,
		},
	}
}

func udp(number int) model.Listener {
	l := tcp(number)
	l.Port.Transport = model.UDP
	l.Protocol = listeners.ProtocolUDP
	l.Pool.Protocol = pools.ProtocolUDP
	return l
}

// forwarded returns a port with the annotation x-forwarded-for.
func forwarded(number int) model.Listener {
	l := tcp(number)
	l.Protocol = listeners.ProtocolHTTP
	l.ForwardsFor = true
	l.Pool.Protocol = pools.ProtocolHTTP
	return l
}

// terminated returns a port with a certificate.
func terminated(number int) model.Listener {
	l := tcp(number)
	l.Protocol = listeners.ProtocolTerminatedHTTPS
	l.TLSRef = "containers/certificate"
	l.Pool.Protocol = pools.ProtocolHTTP
	return l
}

func monitor(kind string) *model.Monitor {
	m := &model.Monitor{Type: kind, Delay: 5, Timeout: 3, MaxRetries: 1, MaxRetriesDown: 4}
	if kind == monitors.TypeHTTP {
		m.URLPath = "/healthz"
	}
	return m
}

// node returns node-<n>, which is on server-<n> and has the address 10.0.0.<n>.
func node(n int) model.Member {
	return model.Member{NodeName: fmt.Sprint("node-", n), ServerID: fmt.Sprint("server-", n), Address: netip.AddrFrom4([4]byte{10, 0, 0, byte(n)})}
}

func nodes(numbers ...int) (m model.Membership) {
	for _, n := range numbers {
		m.Members = append(m.Members, node(n))
	}
	return m
}

func unaddressed(n int) []model.Node {
	return []model.Node{{Name: node(n).NodeName, ServerID: node(n).ServerID}}
}

func allow(port int, source string) model.Rule {
	return model.Rule{Protocol: "tcp", Port: port, Source: netip.MustParsePrefix(source)}
}

func loadBalancer(name string, tags ...string) *model.LoadBalancer {
	return &model.LoadBalancer{
		ID:                 "lb",
		Name:               name,
		Tags:               tags,
		VipAddress:         vip,
		VipPortID:          "vip-port",
		ProvisioningStatus: model.StatusActive,
		AdminStateUp:       true,
		CreatedAt:          serviceCreatedAt.Add(time.Minute),
	}
}

// addListener adds listener-<port> and pool-<port> to the cloud, as tcp(port) wants them.
func (f *fixture) addListener(port int, tags ...string) *listeners.Listener {
	pool := f.addPool(fmt.Sprint("pool-", port), pools.ProtocolTCP, slices.DeleteFunc(slices.Clone(tags), model.IsServiceName)...)
	pool.Members = []pools.Member{member(1, 30000+port), member(2, 30000+port)}
	l := &listeners.Listener{
		ID:            fmt.Sprint("listener-", port),
		Name:          "listener_0_" + f.lb.Name,
		Tags:          tags,
		Protocol:      "TCP",
		ProtocolPort:  port,
		ConnLimit:     -1,
		DefaultPoolID: pool.ID,
		AdminStateUp:  true,
	}
	f.listeners = append(f.listeners, l)
	return l
}

// addHandmadeListener adds one that has no tags, and a name of its own.
func (f *fixture) addHandmadeListener(port int) { f.addListener(port).Name = "ssh" }

// addPool adds a pool that has no listener and no members.
func (f *fixture) addPool(id string, protocol pools.Protocol, tags ...string) *pools.Pool {
	pool := &pools.Pool{ID: id, Protocol: string(protocol), LBMethod: "ROUND_ROBIN", Tags: tags, AdminStateUp: true}
	if slices.Contains(tags, ownTag) {
		pool.Name = "pool_0_" + ownName
	}
	f.pools = append(f.pools, pool)
	return pool
}

func member(n, port int) pools.Member {
	return pools.Member{ID: fmt.Sprintf("member-%d-%d", n, port), Name: node(n).NodeName, Address: node(n).Address.String(), ProtocolPort: port, SubnetID: "subnet", AdminStateUp: true}
}

// existingMonitor returns the one that monitor(kind) wants.
func existingMonitor(kind string) monitors.Monitor {
	return monitors.Monitor{ID: "monitor", Type: kind, Delay: 5, Timeout: 3, MaxRetries: 1, MaxRetriesDown: 4, URLPath: monitor(kind).URLPath, AdminStateUp: true}
}

// ownIP returns the floating IP that we allocated for the Service, on its load balancer.
func ownIP() *model.FloatingIP {
	return &model.FloatingIP{
		ID:          "own-ip",
		FloatingIP:  ownAddress,
		PortID:      "vip-port",
		Description: ownIPDescription,
		Tags:        []string{ownTag, clusterTag, ownership.Releasable},
		CreatedAt:   serviceCreatedAt.Add(2 * time.Minute),
	}
}

// foreignIP returns a floating IP that someone allocated by hand, on a port or on none.
func foreignIP(portID string) *model.FloatingIP {
	return &model.FloatingIP{ID: "foreign-ip", FloatingIP: otherAddress, PortID: portID, Tags: []string{}, CreatedAt: serviceCreatedAt.Add(time.Hour)}
}

// nodePort returns port-<n>, the port of node(n).
func nodePort(n int) *model.NeutronPort {
	port := &model.NeutronPort{ID: fmt.Sprint("port-", n), DeviceID: node(n).ServerID, SecurityGroups: []string{"default"}}
	port.FixedIPs = slices.Grow(port.FixedIPs, 1)[:1] // The element's type has no name.
	port.FixedIPs[0].Address = node(n).Address
	return port
}

// addGroup adds the security group that wantGroup wants, and puts it on Nodes 1 and 2.
func (f *fixture) addGroup() *groups.SecGroup {
	group := &groups.SecGroup{ID: "group", Name: "lb-sg-web-uid-shop-web", Tags: []string{ownTag, clusterTag}}
	group.Rules = []rules.SecGroupRule{existingRule(30080, "10.0.0.0/24")}
	f.groups = append(f.groups, group)
	for _, port := range f.ports[:2] {
		port.SecurityGroups = append(port.SecurityGroups, group.ID)
	}
	return group
}

func existingRule(port int, source string) rules.SecGroupRule {
	return rules.SecGroupRule{Direction: "ingress", EtherType: "IPv4", Protocol: "tcp", PortRangeMin: port, PortRangeMax: port, RemoteIPPrefix: source}
}

// listenerOn returns the listener on a port, whoever's it is, or nil.
func (f *fixture) listenerOn(port model.Port) *listeners.Listener {
	return model.Find(f.listeners, port.IsHeldBy)
}

// poolOn returns the pool that a port leads to, or nil.
func (f *fixture) poolOn(port model.Port) *pools.Pool {
	l := f.listenerOn(port)
	return model.Find(f.pools, func(p *pools.Pool) bool { return l != nil && p.ID == l.DefaultPoolID })
}

// membersOf lists a pool's members as "10.0.0.1:30080", with "/<monitor port>" if there is one.
func membersOf(pool *pools.Pool) (members []string) {
	for _, m := range pool.Members {
		members = append(members, strings.TrimSuffix(fmt.Sprintf("%s:%d/%d", m.Address, m.ProtocolPort, m.MonitorPort), "/0"))
	}
	return members
}

// observe returns a copy of the cloud, as the engine would read it.
func (f *fixture) observe() model.Observed {
	f = f.clone()
	o := model.Observed{
		Version:          f.version,
		Pools:            f.pools,
		Members:          map[string][]pools.Member{},
		Monitors:         map[string]*monitors.Monitor{},
		FloatingIPs:      f.ips,
		FloatingIPSource: f.source,
		RefusedIP:        f.refused,
		Ports:            f.ports,
		OtherServices:    f.others,
	}
	o.Groups = slices.DeleteFunc(f.groups, func(g *groups.SecGroup) bool { return !slices.Contains(f.request.Owner.GroupNames(), g.Name) })
	if f.lb == nil {
		return o
	}
	o.Candidate, _ = Relate(f.request, f.lb, f.isPublished)
	for _, l := range f.listeners {
		f.lb.Listeners = append(f.lb.Listeners, listeners.Listener{ID: l.ID})
		if pool := o.PoolOf(l); pool != nil {
			pool.Listeners = append(pool.Listeners, pools.ListenerID{ID: l.ID})
		}
		if OwnsListener(f.request, o.Candidate, l) {
			o.Listeners = append(o.Listeners, l)
		} else {
			o.OtherListeners = append(o.OtherListeners, l)
		}
	}
	for _, pool := range f.pools {
		o.Members[pool.ID] = pool.Members
		if pool.Monitor.ID != "" {
			pool.MonitorID = pool.Monitor.ID
			o.Monitors[pool.ID] = &pool.Monitor
		}
	}
	return o
}

func (f *fixture) clone() *fixture {
	c := *f
	c.request = deepCopy(f.request)
	c.spec = deepCopy(f.spec)
	c.lb = deepCopy(f.lb)
	c.listeners = deepCopy(f.listeners)
	c.pools = deepCopy(f.pools)
	c.ips = deepCopy(f.ips)
	c.groups = deepCopy(f.groups)
	c.ports = deepCopy(f.ports)
	c.others = deepCopy(f.others)
	return &c
}
