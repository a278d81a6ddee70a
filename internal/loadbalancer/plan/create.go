package plan

import (
	"cmp"
	"slices"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// Create returns the Plan that makes a bare load balancer, which Use then fills. One
// populated request would be fewer. But when Octavia refuses such a request it leaks
// a port, at every try, and ovn and some releases leave its parts pending for good.
//
// isMissing is set if the load balancer in the Service's annotation does not exist.
func Create(r model.Request, site model.Site, placement model.Placement, isMissing bool) Plan {
	opts := newLoadBalancer(r, site, placement)
	create := step(CreateLoadBalancer{Opts: opts, MayUseAnyProvider: r.MayUseAnyProvider}, "create a load balancer").adds("load balancer", opts.Name)
	if isMissing {
		create.Notices = append(create.Notices,
			report.Problemf(model.ReasonRecreated, "load balancer %s does not exist, so the Service gets a new one", r.LoadBalancerID).
				WithRemedy("If another was meant, correct the annotation "+model.IDAnnotation))
	}
	if r.AvailabilityZone != "" && !site.Supports(model.SinceZones) {
		create.Notices = append(create.Notices,
			report.Problemf(model.ReasonZoneIgnored, "zones take Octavia 2.14 and a provider other than ovn").WithRemedy("Remove availability-zone"))
	}
	var p Plan
	p.addVital(create)
	return p
}

func newLoadBalancer(r model.Request, site model.Site, placement model.Placement) loadbalancers.CreateOpts {
	opts := loadbalancers.CreateOpts{
		Name:         r.Owner.LoadBalancerName(),
		Description:  r.Owner.LoadBalancerDescription(),
		Provider:     r.Provider,
		VipPortID:    placement.PortID,
		VipNetworkID: placement.NetworkID,
	}
	tags := []string{ownership.Owner.Tag(r.Owner.UID), ownership.Created}
	tags = ownership.FoundIP.Set(tags, placement.FoundIPID)
	if site.Version.HasTags() {
		opts.Tags = ownership.WithUserTags(r.Owner.Tagged(model.WithTags(tags, opts.Name)), r.Tags)
	} else {
		opts.Description = model.DescriptionWithTags(opts.Description, tags)
	}
	if site.Supports(model.SinceFlavors) {
		opts.FlavorID = r.FlavorID
	}
	if site.Supports(model.SinceZones) {
		opts.AvailabilityZone = r.AvailabilityZone
	}

	if len(placement.Subnets) == 0 {
		opts.VipAddress = askedVIP(r, model.IPv4, placement)
	}
	for i, subnet := range placement.Subnets {
		address := askedVIP(r, model.FamilyOf(subnet.CIDR.Addr()), placement)
		if i == 0 {
			opts.VipSubnetID = subnet.ID
			opts.VipAddress = address
		} else {
			opts.AdditionalVips = append(opts.AdditionalVips, loadbalancers.AdditionalVip{SubnetID: subnet.ID, IPAddress: address})
		}
	}
	return opts
}

// askedVIP returns the address that a new load balancer's VIP of a family is to have, or "" for any.
func askedVIP(r model.Request, family model.Family, placement model.Placement) string {
	isOnlyFamily := len(placement.Families()) == 1
	switch {
	case placement.PortID != "":
		return ""
	case r.SecondIP.IsValid() && family == model.IPv6:
		return r.SecondIP.String()
	case r.WantsVIP() && (family.Has(r.LoadBalancerIP) || isOnlyFamily):
		return r.LoadBalancerIP.String() // Octavia refuses one of the wrong family, and says so.
	}
	return ""
}

// checkSecondIP returns a notice if the load balancer lacks the IPv6 address that is asked for beside an IPv4 one.
func checkSecondIP(r model.Request, o model.Observed) *report.Problem {
	if !r.SecondIP.IsValid() || slices.Contains(model.VIPsOf(o.LoadBalancer), r.SecondIP) {
		return nil
	}
	return report.Problemf(model.ReasonIPNotApplied, "%s has %s, which load balancer %s lacks, and Octavia cannot change its addresses", r.IPSetting(), r.SecondIP, o.LoadBalancer.ID).
		WithRemedy("Remove that address, or create the Service anew as a dual-stack one")
}

// Predict returns as much of the load balancer that Create would make as Use needs, for a preview.
func Predict(r model.Request, site model.Site, placement model.Placement) *model.LoadBalancer {
	const placeholder = "(new)"
	opts := newLoadBalancer(r, site, placement)
	lb := &model.LoadBalancer{
		ID:           placeholder,
		Name:         opts.Name,
		Description:  opts.Description,
		Tags:         opts.Tags,
		Provider:     opts.Provider,
		VipPortID:    cmp.Or(opts.VipPortID, placeholder),
		VipSubnetID:  opts.VipSubnetID,
		AdminStateUp: true,
		// Only the family of an address matters, unless the Service asks for one.
		VipAddress: cmp.Or(opts.VipAddress, site.Families[0].Everyone().Addr().String()),
	}
	for i, vip := range opts.AdditionalVips {
		vip.IPAddress = cmp.Or(vip.IPAddress, site.Families[i+1].Everyone().Addr().String())
		lb.AdditionalVips = append(lb.AdditionalVips, vip)
	}
	return lb
}

// Broken returns the Plan for a load balancer in ERROR. It always ends in a Failure.
func Broken(o model.Observed) Plan {
	verdict := mayDeleteBroken(o)
	if !verdict.isYes {
		return Plan{Failure: model.InError(o.LoadBalancer)}
	}
	var p Plan
	p.addVital(deleteLoadBalancer(o, true, verdict))
	p.Failure = report.Problemf(model.ReasonInError, "load balancer %s went into ERROR before it served, so it is deleted and made anew", o.LoadBalancer.ID).
		WithRemedy("If it keeps failing, check the flavor-id and availability-zone, and ask the cloud's operator")
	return p
}

// WantsAnotherVIP reports whether loadBalancerIP names a VIP that the Service's own load balancer lacks.
func WantsAnotherVIP(r model.Request, o model.Observed) bool {
	return o.IsOwner && r.WantsVIP() && !ignoresLoadBalancerIP(r, o) && !slices.Contains(model.VIPsOf(o.LoadBalancer), r.LoadBalancerIP)
}

// CheckVIPChange returns why a load balancer cannot be replaced by one with the VIP that
// is wanted, or nil. Octavia cannot change a VIP. subnets are those of the VIP's network.
func CheckVIPChange(r model.Request, o model.Observed, subnets []*model.Subnet) *report.Problem {
	ip := r.LoadBalancerIP
	family := model.FamilyOf(ip)
	var why string
	switch {
	case !slices.Contains(r.Families, family) || !slices.ContainsFunc(model.VIPsOf(o.LoadBalancer), family.Has):
		why = "is of another family than the load balancer"
	case r.VIP.PortID != "":
		why = "gives way to the port-id"
	case len(o.OtherListeners) > 0:
		why = "would take a new load balancer, and others use this one"
	case !slices.ContainsFunc(subnets, func(s *model.Subnet) bool { return s.CIDR.Contains(ip) }):
		why = "is on no subnet of the load balancer's network"
	default:
		return nil
	}
	return report.Problemf(model.ReasonIPNotApplied, "%s %s %s", r.IPSetting(), ip, why).WithRemedy("Correct or remove it")
}
