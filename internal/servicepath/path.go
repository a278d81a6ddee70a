package servicepath

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/listeners"
	v1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/nodeinfo"
)

// Cluster is what Kubernetes says of the end of the path.
type Cluster struct {
	Nodes NodesByAddress
	// Slices are the Service's. AreSlicesHidden is set if they may not be listed.
	Slices          []*discoveryv1.EndpointSlice
	AreSlicesHidden bool
}

// NodesByAddress has each Node under each of its IP addresses.
type NodesByAddress map[netip.Addr]*v1.Node

// IndexNodes returns the NodesByAddress of some Nodes.
func IndexNodes(nodes []*v1.Node) NodesByAddress {
	index := NodesByAddress{}
	for _, node := range nodes {
		for _, ip := range nodeinfo.IPs(node, v1.NodeInternalIP, v1.NodeExternalIP) {
			// The address of a Node that is gone passes to new ones.
			if index[ip] == nil || nodeinfo.IsReady(node) {
				index[ip] = node
			}
		}
	}
	return index
}

// tracer holds what a path is drawn from.
type tracer struct {
	*loadbalancer.Inspection

	service *v1.Service
	cluster Cluster
	groups  groupIndex
}

// Trace returns the path of a Service that asks for a load balancer, after an Inspect that gave a result. Its first Hop is the Service.
// That is the only one if the load balancer was not looked at, and is not known to be missing.
func Trace(service *v1.Service, result loadbalancer.Result, cluster Cluster) *Hop {
	policy := cmp.Or(service.Spec.ExternalTrafficPolicy, v1.ServiceExternalTrafficPolicyCluster)
	root := newHop(KindService, service.Namespace+"/"+service.Name, "externalTrafficPolicy %s", policy)
	published := publishedAddresses(service)
	address := newHop(KindAddress, strings.Join(published, ", "), "in the Service's status")
	if len(published) == 0 {
		address.Summary = "none yet"
	}

	switch {
	case result.Inspection != nil:
		t := tracer{Inspection: result.Inspection, service: service, cluster: cluster, groups: indexGroups(result.Inspection.Observed)}
		return root.then(t.address(address))
	case result.IsMissing && len(published) > 0:
		return root.then(address.then(newHop(KindLoadBalancer, "", "missing").breakWith(loadBalancerMissing())))
	}
	return root
}

func publishedAddresses(service *v1.Service) (addresses []string) {
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		addresses = append(addresses, cmp.Or(ingress.IP, ingress.Hostname))
	}
	return addresses
}

func (t tracer) address(hop *Hop) *Hop {
	lb := t.Observed.LoadBalancer
	leadingThere := model.VIPsOf(lb)
	next := t.loadBalancer()
	if ip := t.Observed.AttachedIP(); ip != nil {
		leadingThere = append(leadingThere, model.ParseIP(ip.FloatingIP))
		next = newHop(KindFloatingIP, ip.ID, "%s, on port %s", ip.FloatingIP, ip.PortID).then(next)
		if ip.Status == model.StatusError {
			next.breakWith(inError("floating IP", ip.ID))
		}
	}

	// A host name in the status may spell no address, and then the annotation has it.
	published := t.Request.PublishedIPs
	if len(published) == 0 && t.Request.IsPublished && t.Request.RecordedAddress.IsValid() {
		published = []netip.Addr{t.Request.RecordedAddress}
	}
	for _, address := range published {
		if !slices.Contains(leadingThere, address) {
			ip := model.Find(t.Observed.FloatingIPs, func(ip *model.FloatingIP) bool { return model.ParseIP(ip.FloatingIP) == address })
			hop.breakWith(addressLeadsElsewhere(address, ip, lb))
		}
	}
	return hop.then(next)
}

func (t tracer) loadBalancer() *Hop {
	lb := t.Observed.LoadBalancer
	hop := newHop(KindLoadBalancer, lb.ID, "%s, VIP %s, %s", lb.Provider, lb.VipAddress, states(lb.ProvisioningStatus, lb.OperatingStatus))
	if lb.ProvisioningStatus == model.StatusError {
		hop.breakWith(model.InError(lb))
	}
	if !lb.AdminStateUp {
		hop.breakWith(switchedOff("load balancer", lb.ID, "openstack loadbalancer set --enable "+lb.ID))
	}
	for _, want := range t.Spec.Listeners {
		hop.then(t.listener(want))
	}
	return hop
}

func (t tracer) listener(want model.Listener) *Hop {
	l := t.Observed.ListenerOn(want.Port)
	if l == nil {
		return newHop(KindListener, "", "missing, for port %s", want.Port).breakWith(partMissing("listener", want.Port))
	}
	hop := newHop(KindListener, l.ID, "%s, %s", model.DescribeListener(l.Protocol, l.ProtocolPort, l.AllowedCIDRs), states(l.ProvisioningStatus, l.OperatingStatus))
	if !l.AdminStateUp {
		hop.breakWith(switchedOff("listener", l.ID, "openstack loadbalancer listener set --enable "+l.ID))
	}
	if l.ProvisioningStatus == model.StatusError {
		hop.breakWith(inError("listener", l.ID))
	}
	return hop.then(t.poolHop(want, l))
}

func (t tracer) poolHop(want model.Listener, l *listeners.Listener) *Hop {
	pool := t.Observed.PoolOf(l)
	if pool == nil {
		return newHop(KindPool, "", "missing").breakWith(partMissing("pool", want.Port))
	}
	hop := newHop(KindPool, pool.ID, "%s, %s, %s", pool.Protocol, pool.LBMethod, states(pool.ProvisioningStatus, pool.OperatingStatus))
	if !pool.AdminStateUp {
		hop.breakWith(switchedOff("pool", pool.ID, "openstack loadbalancer pool set --enable "+pool.ID))
	}
	if pool.ProvisioningStatus == model.StatusError {
		hop.breakWith(inError("pool", pool.ID))
	}

	behind := poolTracer{tracer: t, want: want, pool: pool, ends: endpointsOf(t.service, t.service.Spec.Ports[want.Index], t.cluster)}
	if monitor := t.Observed.Monitors[pool.ID]; monitor != nil {
		hop.then(t.monitorHop(monitor))
		if monitor.AdminStateUp {
			behind.monitor = monitor
		}
	}
	members := behind.members()
	hop.breakWith(behind.judge(members))
	for _, m := range members {
		hop.then(m.hop)
	}
	return hop.then(behind.ends.hop(t.isLocal()))
}

func (t tracer) monitorHop(m *model.HealthMonitor) *Hop {
	hop := newHop(KindMonitor, m.ID, "%s, %s", model.DescribeMonitor(m.Type, m.URLPath, m.Delay), m.ProvisioningStatus)
	switch {
	case m.ProvisioningStatus == model.StatusError && t.Site.IsOVN:
		hop.breakWith(inError("health monitor", m.ID)) // ovn then drops all traffic.
	case m.ProvisioningStatus == model.StatusError:
		hop.warnOf(inError("health monitor", m.ID))
	case !m.AdminStateUp:
		hop.warnOf(switchedOff("health monitor", m.ID, "openstack loadbalancer healthmonitor set --enable "+m.ID))
	}
	return hop
}

func (t tracer) isLocal() bool {
	return t.service.Spec.ExternalTrafficPolicy == v1.ServiceExternalTrafficPolicyLocal
}

func states(provisioning, operating string) string {
	return strings.TrimSuffix(provisioning+", "+operating, ", ")
}
