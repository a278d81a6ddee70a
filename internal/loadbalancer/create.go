package loadbalancer

import (
	"context"
	"errors"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
)

// create makes a bare load balancer, and returns errLookAgain so that it is found and filled.
// isMissing is set if the one in the Service's annotation does not exist.
func (p *pass) create(ctx context.Context, isMissing bool) error {
	if err := model.JoinFaults(p.request.Faults); err != nil {
		return err
	}
	nodes := p.source.Nodes()
	placement, err := p.placer(nodes).place(ctx)
	if err != nil {
		return err
	}
	site := model.Site{
		Version:       p.version,
		IsOVN:         p.request.Provider == model.ProviderOVN,
		Families:      placement.Families(),
		IsCreatedByUs: true,
	}
	spec, err := p.checkedSpec(ctx, site, nodes, model.Observed{})
	if err != nil {
		return err
	}
	if err := model.JoinFaults(spec.Faults); err != nil {
		return err
	}
	if err := p.checkSettled(); err != nil {
		return err
	}

	w, err := p.apply(ctx, plan.Create(p.request, site, placement, isMissing), model.Observed{}, guard{source: p.source})
	if p.engine.isDryRun {
		return p.predictUse(ctx, plan.Predict(p.request, site, placement), nodes)
	}
	// One that comes up in ERROR is dealt with when it is found.
	isBroken := w.loadBalancer != nil && w.loadBalancer.ProvisioningStatus == model.StatusError
	if err != nil && !isBroken {
		return err
	}
	return errLookAgain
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

// needsReplacement reports whether loadBalancerIP calls for a new load balancer, since Octavia cannot change a VIP.
func (p *pass) needsReplacement(ctx context.Context, o model.Observed) (bool, error) {
	if !plan.WantsAnotherVIP(p.request, o) {
		return false, nil
	}
	subnets, err := p.cloud.subnetsOfNetwork(ctx, o.LoadBalancer.VipNetworkID)
	if err != nil {
		return false, err
	}
	if obstacle := plan.CheckReplacement(p.request, o, subnets); obstacle != nil {
		p.notice(obstacle)
		return false, nil
	}
	return true, nil
}

// replace makes the load balancer with the new VIP. The next lookup ranks that
// one first, and leaves the old one once the new one works.
func (p *pass) replace(ctx context.Context, old model.Observed) error {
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
