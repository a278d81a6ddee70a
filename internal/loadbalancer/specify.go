package loadbalancer

import (
	"context"
	"slices"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/plan"
	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
	"github.com/openstack-ccm/openstack-ccm/internal/ownership"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// specify returns the Spec for a load balancer, and adds to o the rest of what plan.Use needs.
// A value that the cloud refuses becomes a fault of the Spec and not an error, so that the members still follow the Nodes.
func (p *pass) specify(ctx context.Context, o *model.Observed) (spec model.Spec, inputs specInputs, err error) {
	inputs.site, err = siteOf(*o)
	if err != nil {
		return spec, inputs, err
	}
	if err := p.observePools(ctx, o); err != nil {
		return spec, inputs, err
	}
	inputs.nodes = p.source.Nodes()
	var subnetFault *report.Problem
	inputs.site.MemberSubnet, subnetFault, err = p.memberSubnet(ctx, inputs.nodes, *o)
	if err != nil {
		return spec, inputs, err
	}
	spec = withFault(p.checkedSpec(ctx, inputs.site, inputs.nodes, *o), subnetFault)
	spec = plan.WithMaxMembers(p.request, spec, *o)
	spec.SecurityGroup = p.withNeedsOfOther(o.LoadBalancer, spec.SecurityGroup)
	if err := p.cloud.observeGroups(ctx, p.request.Owner, plan.MembersNeedingPorts(spec, *o), o); err != nil {
		return spec, inputs, err
	}
	if spec.SecurityGroup.EnforcesSourceRanges {
		p.cloud.observeOtherGroups(ctx, spec.SecurityGroup.Members, o)
	}

	o.RefusedIP = p.history.refusedIP
	if len(spec.Faults) == 0 && plan.NeedsNewFloatingIP(p.request, *o) {
		o.FloatingIPSource = p.floatingIPSource(ctx, *o)
	}
	return spec, inputs, nil
}

// memberSubnet returns the subnet that the Service asks for. If it cannot have that, it returns the one that its members are on, and why.
func (p *pass) memberSubnet(ctx context.Context, nodes []model.Node, o model.Observed) (subnet model.Subnet, fault *report.Problem, err error) {
	fault = plan.RestrictionOnMemberSubnet(p.request, o)
	if fault == nil && !p.request.IsMemberSubnetInDoubt && !plan.KeepsMemberSubnet(p.request, o) {
		subnet, err = p.placer(nodes).memberSubnet(ctx, o.LoadBalancer.VipSubnetID)
		if !openstack.Is(err, openstack.NotFound) {
			return subnet, nil, err
		}
		fault = Explain(blame(err, p.source, model.PartMembers))
	}
	subnet, err = p.cloud.subnet(ctx, plan.CurrentMemberSubnet(o))
	if err != nil && fault != nil {
		return subnet, nil, fault
	}
	return subnet, fault, err
}

// floatingIPSource leaves its error to the planner, so that the pools follow the Nodes all the same.
func (p *pass) floatingIPSource(ctx context.Context, o model.Observed) model.FloatingIPSource {
	if restriction := p.request.Restrictions.FloatingIPSource; restriction != nil {
		return model.FloatingIPSource{Err: restriction}
	}
	isForAddress := plan.RequestedFloatingIP(p.request, o).IsValid()
	source, err := p.cloud.findFloatingIPSource(ctx, p.request.FloatingIP, o.LoadBalancer, isForAddress)
	source.Err = err
	return source
}

// checkedSpec returns the Source's Spec, with one more fault if the Service may not use its certificate, or Barbican lacks it.
func (p *pass) checkedSpec(ctx context.Context, site model.Site, nodes []model.Node, o model.Observed) model.Spec {
	spec := p.source.Spec(site, nodes)
	fault := plan.RestrictionOnTLS(p.request, spec, o)
	if p.request.Restrictions.TLSRef == nil {
		fault = p.cloud.checkCertificates(ctx, p.request.BarbicanRefs, o.Listeners)
	}
	return withFault(spec, fault)
}

func withFault(spec model.Spec, fault *report.Problem) model.Spec {
	if fault != nil {
		spec.Faults = append(slices.Clip(spec.Faults), fault)
	}
	return spec
}

func siteOf(o model.Observed) (model.Site, error) {
	lb := o.LoadBalancer
	site := model.Site{
		Version:       o.Version,
		IsOVN:         lb.Provider == model.ProviderOVN,
		IsCreatedByUs: slices.Contains(model.TagsOf(lb), ownership.Created),
	}
	for _, l := range o.OtherListeners {
		site.OtherTransports = append(site.OtherTransports, model.TransportOf(l))
	}
	for _, vip := range model.VIPsOf(lb) {
		site.Families = append(site.Families, model.FamilyOf(vip))
	}
	if len(site.Families) == 0 {
		return site, &openstack.Error{Message: "Octavia shows no address for load balancer " + lb.ID}
	}
	return site, nil
}
