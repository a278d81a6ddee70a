package loadbalancer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/loadbalancer/v2/loadbalancers"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
)

// settleTime is how long a create that got no answer is given to show up.
const settleTime = time.Minute

// planCreation makes a bare load balancer, and the next plan fills it. One
// populated request would be fewer, but when Octavia refuses it a port is leaked
// at every try, and ovn and some releases leave its parts pending for good.
func (j *job) planCreation(ctx context.Context, into *loadbalancers.LoadBalancer) (*plan, error) {
	if err := together(j.set.faults); err != nil {
		return nil, err
	}
	where, err := j.place(ctx)
	if err != nil {
		return nil, err
	}
	at := site{version: j.version, isOVN: j.set.Provider == ovn, families: where.families(), isCreated: true}
	faults := desire(j.service, j.set, j.backends, at).faults
	if fault, err := j.checkCertificate(ctx, nil); err != nil {
		return nil, err
	} else if fault != nil {
		faults = append(faults, fault)
	}
	if err := together(faults); err != nil {
		return nil, err
	}

	opts := j.newLoadBalancer(where, at)
	if j.isPreview {
		*into = imagine(opts, where)
	}
	p := &plan{}
	p.addVital(octaviaStep(func(ctx context.Context) (err error) {
		if err := j.checkSettled(); err != nil {
			return err
		}
		*into, err = j.cloud.CreateLoadBalancer(ctx, opts)
		if err != nil && !wasNotCarriedOut(err) {
			j.memory.unsettledUntil = time.Now().Add(settleTime)
		}
		return err
	}, "create a load balancer"))
	return p, nil
}

// imagine returns as much of a load balancer as planning needs, before it is made.
func imagine(opts loadbalancers.CreateOpts, where placement) loadbalancers.LoadBalancer {
	lb := loadbalancers.LoadBalancer{
		ID: "(new)", Name: opts.Name, Description: opts.Description, Tags: opts.Tags, Provider: opts.Provider, VipPortID: cmp.Or(opts.VipPortID, "(new)"),
		VipSubnetID: opts.VipSubnetID, VipAddress: cmp.Or(opts.VipAddress, where.families()[0].everyone().Addr().String()),
	}
	for i, vip := range opts.AdditionalVips {
		lb.AdditionalVips = append(lb.AdditionalVips, loadbalancers.AdditionalVip{IPAddress: cmp.Or(vip.IPAddress, where.subnets[i+1].CIDR.Addr().String())})
	}
	return lb
}

// previewFilling goes on where a pass would start over.
func (j *job) previewFilling(ctx context.Context, lb *loadbalancers.LoadBalancer) error {
	if networkID, _ := j.set.vipNetwork(); lb.VipSubnetID == "" {
		subnets, err := j.cloud.subnetsOfNetwork(ctx, networkID)
		if err != nil {
			return err
		}
		if subnet := j.subnetOfFamily(subnets, ipv4); subnet != nil {
			lb.VipSubnetID = subnet.ID
		}
	}
	o, err := j.observe(ctx, claim{lb: lb, isMarked: true, isOwner: true})
	if err != nil {
		return err
	}
	d, err := j.survey(ctx, o)
	if err != nil {
		return err
	}
	j.notice(d.notices...)
	return j.carryOut(ctx, j.planUse(o, d), lb)
}

func (j *job) checkSettled() error {
	if time.Now().Before(j.memory.unsettledUntil) {
		return problem(reasonPending, "The controller looks again shortly", "Octavia did not answer a request for a load balancer, and may still be carrying it out")
	}
	return nil
}

func (j *job) newLoadBalancer(where placement, at site) loadbalancers.CreateOpts {
	opts := loadbalancers.CreateOpts{
		Name: j.id.name(), Description: j.id.description(j.id.clusterName), Provider: j.set.Provider,
		VipPortID: where.portID, VipNetworkID: where.networkID,
	}
	if tags := []string{ownership.Owner.Tag(j.id.uid), ownership.Created}; j.hasTags() {
		opts.Tags = j.id.marked(with(tags, j.id.name()))
	} else {
		opts.Description = describedWith(opts.Description, tags)
	}

	var address string
	if j.wantsOwnAddress() && where.portID == "" {
		address = j.set.ip.String()
	}
	for i, subnet := range where.subnets {
		if i == 0 {
			opts.VipSubnetID = subnet.ID
			continue
		}
		vip := loadbalancers.AdditionalVip{SubnetID: subnet.ID}
		if familyOf(subnet.CIDR.Addr()).has(j.set.ip) {
			vip.IPAddress, address = address, ""
		}
		opts.AdditionalVips = append(opts.AdditionalVips, vip)
	}
	opts.VipAddress = address

	if at.supports(sinceFlavors) {
		opts.FlavorID = j.set.FlavorID
	}
	if at.supports(sinceZones) {
		opts.AvailabilityZone = j.set.AvailabilityZone
	} else if j.set.AvailabilityZone != "" {
		j.notice(problem(reasonZoneIgnored, "Remove availability-zone", "zones take Octavia 2.14 and a provider other than ovn"))
	}
	return opts
}

// needsNewAddress reports whether loadBalancerIP calls for a new load balancer,
// as Octavia cannot change the address of one. The old one goes once that works.
func (j *job) needsNewAddress(ctx context.Context, o *observed) (bool, error) {
	if !o.isOwner || !j.wantsOwnAddress() || j.ignoresIP(o) || slices.Contains(addressesOf(o.lb), j.set.ip) {
		return false, nil
	}
	subnets, err := j.cloud.subnetsOfNetwork(ctx, o.lb.VipNetworkID)
	if err != nil {
		return false, err
	}
	why := "is on no subnet of the load balancer's network"
	switch {
	case !slices.Contains(familiesOf(j.service), familyOf(j.set.ip)) || !slices.ContainsFunc(addressesOf(o.lb), familyOf(j.set.ip).has):
		why = "is of another family than the load balancer"
	case j.set.portID != "":
		why = "gives way to the port-id"
	case len(o.others) > 0:
		why = "would take a new load balancer, and others use this one"
	case slices.ContainsFunc(subnets, func(s *openstack.Subnet) bool { return s.CIDR.Contains(j.set.ip) }):
		return true, nil
	}
	j.notice(problem(reasonIPNotApplied, "Correct or remove it", "spec.loadBalancerIP %s %s", j.set.ip, why))
	return false, nil
}
