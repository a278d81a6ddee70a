package loadbalancer

import (
	"cmp"
	"context"
	"errors"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// create makes a bare load balancer, and returns errLookAgain so that it is found and filled.
// isMissing is set if the one in the Service's annotation does not exist.
func (p *pass) create(ctx context.Context, isMissing bool) error {
	site, placement, nodes, err := p.prepareToCreate(ctx, p.request)
	if err != nil {
		return err
	}
	if placement.PortID != "" {
		// Two Services that name one port must not both find it free.
		unlock, err := p.engine.loadBalancerLocks.Lock(ctx, placement.PortID)
		if err != nil {
			return err
		}
		defer unlock()
		placement.FoundIPID, err = p.checkPortIsFree(ctx, placement.PortID)
		if err != nil {
			return err
		}
	}

	x, err := p.apply(ctx, plan.Create(p.request, site, placement, isMissing), model.Observed{}, guard{source: p.source})
	if p.engine.isDryRun {
		return p.predictUse(ctx, plan.Predict(p.request, site, placement), nodes)
	}
	// One that comes up in ERROR is dealt with when it is found.
	made := x.writer.loadBalancer
	isBroken := made != nil && made.ProvisioningStatus == model.StatusError
	if made != nil {
		locateErr := p.locate(ctx, true)
		err = cmp.Or(err, locateErr)
	}
	if err != nil && !isBroken {
		return err
	}
	return errLookAgain
}

// prepareToCreate works out where a new load balancer goes, and fails if that could not serve the Service.
func (p *pass) prepareToCreate(ctx context.Context, r model.Request) (site model.Site, placement model.Placement, nodes []model.Node, err error) {
	if err := model.JoinFaults(p.request.Faults); err != nil {
		return site, placement, nil, err
	}
	if err := p.checkMayCreate(ctx); err != nil {
		return site, placement, nil, err
	}
	nodes = p.source.Nodes()
	placement, err = placer{cloud: p.cloud, request: r, version: p.version, nodes: nodes}.place(ctx)
	if err != nil {
		return site, placement, nil, blame(err, p.source, model.PartLoadBalancer)
	}
	site = model.Site{
		Version:       p.version,
		IsOVN:         r.Provider == model.ProviderOVN,
		Families:      placement.Families(),
		IsCreatedByUs: true,
	}
	spec := p.checkedSpec(ctx, site, nodes, model.Observed{})
	if err := model.JoinFaults(spec.Faults); err != nil {
		return site, placement, nil, err
	}
	if err := p.checkSettled(); err != nil {
		return site, placement, nil, err
	}
	return site, placement, nodes, nil
}

// checkMayCreate applies isolate-namespaces before the cloud is asked about anything that the Service names.
func (p *pass) checkMayCreate(ctx context.Context) error {
	var requested *model.FloatingIP
	if p.request.Restrictions.IsIsolated && p.request.LoadBalancerIP.IsValid() && !p.request.WantsVIP() {
		ips, err := p.cloud.floatingIPsOf(ctx, p.request, "")
		if err != nil {
			return err
		}
		requested = model.Find(ips, func(ip *model.FloatingIP) bool { return model.ParseIP(ip.FloatingIP) == p.request.LoadBalancerIP })
	}
	if problem := plan.RestrictionOnCreate(p.request, requested); problem != nil {
		return problem
	}
	return nil
}

// checkPortIsFree fails if something else uses the port in port-id. It returns plan.FoundIPID.
func (p *pass) checkPortIsFree(ctx context.Context, portID string) (foundIPID string, err error) {
	var users plan.PortUsers
	users.Port, err = p.cloud.PortSettings(ctx, portID)
	if err != nil {
		return "", err
	}
	users.Neighbours, err = p.cloud.FindPorts(ctx, openstack.ByNetwork, users.Port.NetworkID)
	if err != nil {
		return "", err
	}
	// Octavia leaves no mark on a port that it was given.
	loadBalancers, err := p.cloud.LoadBalancers(ctx)
	if err != nil {
		return "", err
	}
	users.LoadBalancerID = model.Find(loadBalancers, func(lb model.LoadBalancer) bool {
		return lb.VipPortID == portID && lb.ProvisioningStatus != model.StatusDeleted
	}).ID
	ips, err := p.cloud.floatingIPsOf(ctx, p.request, "")
	if err != nil {
		return "", err
	}
	users.FloatingIP = model.Find(ips, func(ip *model.FloatingIP) bool { return ip.PortID == portID })
	if users.FloatingIP != nil {
		o := model.Observed{FloatingIPs: []*model.FloatingIP{users.FloatingIP}}
		p.observeOtherServices(&o)
		users.OtherServices = o.OtherServices
	}
	return plan.FoundIPID(p.request, users.FloatingIP), plan.CheckPort(p.request, users)
}

// predictUse lists, in a dry run, the steps that would fill a new load balancer.
func (p *pass) predictUse(ctx context.Context, lb *model.LoadBalancer, nodes []model.Node) error {
	if lb.VipSubnetID == "" {
		subnets, err := p.cloud.subnetsOfNetwork(ctx, p.request.VIP.NetworkID)
		if err != nil {
			return err
		}
		if subnet := p.placer(nodes).chooseSubnet(subnets, model.IPv4); subnet != nil {
			lb.VipSubnetID = subnet.ID
		}
	}
	c := model.Candidate{LoadBalancer: lb, Relation: model.Relation{IsTagged: true, IsOwner: true}}
	o, err := p.cloud.observe(ctx, p.request, p.version, c)
	if err != nil {
		return err
	}
	p.observeOtherServices(&o)
	spec, _, err := p.specify(ctx, &o)
	if err != nil {
		return err
	}
	p.notice(spec.Notices...)
	if _, err := p.apply(ctx, plan.Use(p.request, spec, o), o, guard{}); err != nil {
		return err
	}
	return errLookAgain
}

// needsAnotherVIP reports whether loadBalancerIP calls for a new load balancer, since Octavia cannot change a VIP.
func (p *pass) needsAnotherVIP(ctx context.Context, o model.Observed) (bool, error) {
	if !plan.WantsAnotherVIP(p.request, o) {
		return false, nil
	}
	subnets, err := p.cloud.subnetsOfNetwork(ctx, o.LoadBalancer.VipNetworkID)
	if err != nil {
		return false, err
	}
	if obstacle := plan.CheckVIPChange(p.request, o, subnets); obstacle != nil {
		p.notice(obstacle)
		return false, nil
	}
	return true, nil
}

// changeVIP makes the load balancer with the new VIP. The next lookup ranks that
// one first, and leaves the old one once the new one works.
func (p *pass) changeVIP(ctx context.Context, old model.Observed) error {
	err := p.create(ctx, false)
	if !p.engine.isDryRun || !errors.Is(err, errLookAgain) {
		return err
	}
	if _, err := p.apply(ctx, plan.Release(p.request, old), old, guard{}); err != nil {
		return err
	}
	return errLookAgain
}

func (p *pass) placer(nodes []model.Node) placer {
	return placer{cloud: p.cloud, request: p.request, version: p.version, nodes: nodes}
}
