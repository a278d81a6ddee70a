package loadbalancer

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/networking/v2/extensions/layer3/floatingips"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

type floatingIP = floatingips.FloatingIP

// floatingSource has no network if the cloud offers none. Its subnets are tried
// in order, and an empty ID leaves the choice to Neutron.
type floatingSource struct {
	networkID string
	subnetIDs []string
}

func (o *observed) ownIPv4() netip.Addr {
	addresses := addressesOf(o.lb)
	if i := slices.IndexFunc(addresses, netip.Addr.Is4); i >= 0 {
		return addresses[i]
	}
	return netip.Addr{}
}

func (o *observed) attachedIP() *floatingIP {
	return first(o.floatingIPs, func(ip *floatingIP) bool { return ip.PortID != "" && ip.PortID == o.lb.VipPortID })
}

// wantsOwnAddress reports whether loadBalancerIP means the load balancer's own address.
func (j *job) wantsOwnAddress() bool { return j.set.ip.IsValid() && (j.set.Internal || j.set.ip.Is6()) }

// ignoresIP is true of a loadBalancerIP that the provider before us never
// applied. To apply it now would make a change of provider a change of address.
func (j *job) ignoresIP(o *observed) bool {
	tags := tagsOf(o.lb)
	if !j.set.ip.IsValid() || len(ownership.Owner.In(tags)) > 0 {
		return slices.Contains(tags, ownership.IgnoredIP.Tag(j.set.ip.String()))
	}
	if j.wantsOwnAddress() {
		return !slices.Contains(addressesOf(o.lb), j.set.ip)
	}
	return o.attachedIP() != nil && parseIP(o.attachedIP().FloatingIP) != j.set.ip
}

// wasAllocatedForService is the only licence to release a floating IP. o is nil if there is no load balancer.
func (j *job) wasAllocatedForService(ip *floatingIP, o *observed) bool {
	if len(ownership.Service.In(ip.Tags)) > 0 {
		return j.id.isIn(ownership.Service, ip.Tags)
	}
	address := parseIP(ip.FloatingIP)
	isAttached := o != nil && o.isOwner && ip.PortID == o.lb.VipPortID
	isPublished := slices.Contains(publishedIPs(j.service), address) || address == parseIP(j.service.Annotations[addressAnnotation])
	switch {
	case ip.CreatedAt.IsZero() && address == j.set.ip, !ip.CreatedAt.IsZero() && ip.CreatedAt.Before(j.service.CreationTimestamp.Time):
		return false // It was kept by an earlier Service of this name, or could have been.
	case ip.Description == "":
		// The in-tree provider wrote no description, and allocated one as soon as the load balancer was up.
		return isAttached && o.lb.Name == j.id.inTreeName() && address != j.set.ip && ip.CreatedAt.Sub(o.lb.CreatedAt) < time.Hour
	case isAttached && address != j.set.ip:
		return strings.HasPrefix(ip.Description, floatingPrefix+j.id.description(""))
	}
	return (isAttached || isPublished || address == j.set.ip) && ip.Description == j.floatingDescription()
}

func (j *job) floatingDescription() string {
	return limited(floatingPrefix + j.id.description(j.id.clusterName))
}

func (j *job) releaseIP(ip *floatingIP) step {
	return neutronStep(func(ctx context.Context) error { return j.cloud.DeleteFloatingIP(ctx, ip.ID) }, "release floating IP %s", ip.FloatingIP).disruptive()
}

func (j *job) detachIP(ip *floatingIP) step {
	return neutronStep(func(ctx context.Context) error { return j.cloud.MoveFloatingIP(ctx, ip, "", "") }, "detach floating IP %s", ip.FloatingIP).disruptive()
}

// planGoingInternal takes the floating IP off, and releases it if it may.
func (j *job) planGoingInternal(o *observed) []step {
	switch ip := o.attachedIP(); {
	case ip == nil || !j.set.Internal:
		return nil
	case !j.wasAllocatedForService(ip, o):
		return []step{j.detachIP(ip)}
	case j.set.keepsFloatingIP || len(o.others) > 0:
		return append([]step{j.detachIP(ip)}, j.planMarks(openstack.FloatingIPTags, "floating IP "+ip.FloatingIP, &ip.ID, &ip.Tags)...)
	default:
		return []step{j.releaseIP(ip)}
	}
}

// attachIP puts back the address that the Service had if Neutron refuses the new
// one, as it does one from a network that the router does not reach.
func (j *job) attachIP(o *observed, ip *floatingIP, address netip.Addr) step {
	previous := cmp.Or(o.attachedIP(), j.spareIP(o))
	attach := func(ctx context.Context, ip *floatingIP) error {
		return j.cloud.MoveFloatingIP(ctx, ip, o.lb.VipPortID, o.ownIPv4().String())
	}
	return neutronStep(func(ctx context.Context) error {
		err := attach(ctx, ip)
		if wasNotCarriedOut(err) && previous != nil && previous != ip {
			if !openstack.Is(err, openstack.Busy) {
				j.memory.refusedIP = problem(reasonIPNotApplied, "Correct it; to try it again, remove it and set it anew", "spec.loadBalancerIP %s cannot be attached: %v", address, err)
				j.memory.refusedAddress = address
			}
			return cmp.Or(attach(ctx, previous), err)
		}
		return err
	}, "attach floating IP %s", addressOr(ip, address))
}

// planMarks tags a Neutron object, which may be one that an earlier step makes.
// On a cloud that has no tags or forbids them, the name or description must do.
func (j *job) planMarks(kind openstack.Taggable, what string, id *string, tags *[]string) []step {
	if *id != "" && (*tags == nil || isSameSet(*tags, j.id.marked(*tags))) {
		return nil
	}
	s := neutronStep(func(ctx context.Context) error {
		if *tags == nil {
			return nil
		}
		add, remove := ownership.Diff(*tags, j.id.marked(*tags))
		return j.cloud.Retag(ctx, kind, *id, add, remove)
	}, "tag %s", what)
	s.tolerated = reasonRefused
	return []step{s}
}

func (j *job) checkSharedAddress(o *observed) error {
	if !o.ownIPv4().IsValid() || o.attachedIP() != nil {
		return nil
	}
	return problem(reasonCannotShare, "Give it one, through its owner or by hand", "load balancer %s has no floating IP, and only its owner attaches one", o.lb.ID)
}

// chooseIP returns the floating IP that the load balancer should have. If it
// is nil, one has to be allocated, with the address unless that is invalid.
func (j *job) chooseIP(o *observed) (_ *floatingIP, address netip.Addr) {
	if j.set.ip.Is4() && !j.ignoresIP(o) {
		return first(o.floatingIPs, func(ip *floatingIP) bool { return parseIP(ip.FloatingIP) == j.set.ip }), j.set.ip
	}
	if attached := o.attachedIP(); attached != nil {
		return attached, address
	}
	return j.spareIP(o), address
}

// spareIP returns one that was detached, or outlived its load balancer. It keeps the Service's address.
func (j *job) spareIP(o *observed) *floatingIP {
	isMine := func(ip *floatingIP) bool { return ip.PortID == "" && j.id.isIn(ownership.Service, ip.Tags) }
	return cmp.Or(first(o.floatingIPs, func(ip *floatingIP) bool {
		return slices.Contains(publishedIPs(j.service), parseIP(ip.FloatingIP)) && (isMine(ip) || ip.PortID == "" && len(ownership.Service.In(ip.Tags)) == 0)
	}), first(o.floatingIPs, isMine))
}

func (j *job) takesFloatingIP(o *observed) bool {
	return o.isOwner && !j.set.Internal && o.ownIPv4().IsValid()
}

// planFloatingIP sets o.publicIP, whose address may be known only once the steps have run.
func (j *job) planFloatingIP(o *observed) (steps []step, failure error) {
	attached := o.attachedIP()
	if j.ignoresIP(o) {
		j.notice(problem(reasonIPNotApplied, "To apply it, remove the field and set it again",
			"spec.loadBalancerIP %s was not in effect when load balancer %s was adopted, so its address is kept", j.set.ip, o.lb.ID))
	}
	switch {
	case j.set.Internal:
		return nil, nil
	case !o.ownIPv4().IsValid():
		j.notice(problem(reasonFloatingIPSkipped, "Its own address is published", "load balancer %s has no IPv4 address, and so no floating IP", o.lb.ID))
		return nil, nil
	case !o.isOwner:
		o.publicIP = attached
		return nil, j.checkSharedAddress(o)
	}

	ip, address := j.chooseIP(o)
	isNew := ip == nil
	switch {
	case attached != nil && ip != attached && address == j.memory.refusedAddress:
		return nil, j.memory.refusedIP // Each try would interrupt the traffic.
	case isNew && o.floatingErr != nil:
		return nil, o.floatingErr
	case isNew && o.floating.networkID == "" && attached == nil && !address.IsValid():
		j.notice(problem(reasonForcedInternal, "Set floating-network-id in the cloud config, or mark the Service internal", "the cloud shows no external network, so the load balancer's own address is published"))
		return nil, nil
	case isNew && o.floating.networkID == "":
		return nil, problem(reasonIPNotApplied, "Correct it", "spec.loadBalancerIP %s is not a floating IP of this project", address)
	case isNew:
		ip = &floatingIP{}
		steps = append(steps, j.allocateIP(o, ip, address, attached == nil))
	case ip != attached && ip.PortID != "":
		return nil, problem(reasonIPNotApplied, "Detach it, or choose another", "spec.loadBalancerIP %s is in use on port %s", address, ip.PortID)
	}
	if attached != nil && ip != attached {
		steps = append(steps, j.detachIP(attached))
	}
	if ip != attached && (!isNew || attached != nil) {
		steps = append(steps, j.attachIP(o, ip, address))
	}
	if isNew || j.wasAllocatedForService(ip, o) {
		steps = append(steps, j.planMarks(openstack.FloatingIPTags, "the floating IP", &ip.ID, &ip.Tags)...)
	}
	// The address that loadBalancerIP replaces goes only once the new one works.
	for _, old := range o.floatingIPs {
		if address.IsValid() && old != ip && (old == attached || old.PortID == "") && !j.set.keepsFloatingIP && j.wasAllocatedForService(old, o) {
			steps = append(steps, j.releaseIP(old))
		}
	}
	o.publicIP = ip
	return steps, nil
}

func addressOr(ip *floatingIP, address netip.Addr) netip.Addr {
	if ip.FloatingIP != "" {
		return parseIP(ip.FloatingIP)
	}
	return address
}

// allocateIP attaches in the same request where it can, so that no crash leaves a floating IP that nothing leads to.
func (j *job) allocateIP(o *observed, into *floatingIP, address netip.Addr, isPortFree bool) step {
	opts := floatingips.CreateOpts{FloatingNetworkID: o.floating.networkID, Description: j.floatingDescription()}
	what := "a floating IP"
	if address.IsValid() {
		opts.FloatingIP, what = address.String(), "floating IP "+address.String()+", as spec.loadBalancerIP asks"
	}
	if isPortFree {
		opts.PortID, opts.FixedIP = o.lb.VipPortID, o.ownIPv4().String()
	}
	return neutronStep(func(ctx context.Context) (err error) {
		for _, opts.SubnetID = range o.floating.subnetIDs {
			if *into, err = j.cloud.CreateFloatingIP(ctx, opts); !openstack.Is(err, openstack.Rejected) {
				break
			}
		}
		return err
	}, "allocate %s", what)
}
